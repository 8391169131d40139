// Package libpq reads a PostgreSQL address as psql does. pgx reads most of it, but takes the
// parameters of libpq that it lacks for settings of the server.
package libpq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// connectTimeout applies to each address, unless the user has set connect_timeout.
const connectTimeout = 10 * time.Second

const forms = "write the store as postgres://USER@HOST/DATABASE, as 'host=HOST dbname=DATABASE' or as sqlite:PATH"

// ErrKerberos is in the error of a connection to a server that asks for a ticket.
var ErrKerberos = errors.New("the server asks for Kerberos (GSSAPI), which farmrun lacks; " +
	"ask for a line in pg_hba.conf that admits you by a password (scram-sha-256) or a certificate")

func init() { pgconn.RegisterGSSProvider(func() (pgconn.GSS, error) { return nil, ErrKerberos }) }

// An Address says how to connect, and what to set then.
type Address struct {
	*pgconn.Config
	// settings, such as search_path, are set by a statement. A pooler refuses or drops them
	// if they come with the connection.
	settings map[string]string
}

// Parse reads a URL or keywords, together with the service file and the PG* variables. Its errors
// show no password.
func Parse(text string) (*Address, error) {
	if key, _, ok := strings.Cut(text, "="); !isURL(text) && (!ok || strings.Contains(key, "://")) {
		return nil, errors.New("the store's address is of no known kind; " + forms)
	}
	if isURL(text) && hasStrayAt(text) {
		return nil, errors.New("the store's URL has an @ outside its user and password; write the characters @ / ? # in a password as %40 %2F %3F %23, or put it in ~/.pgpass")
	}
	config, err := parseConfig(text)
	if err != nil {
		return nil, fmt.Errorf("the store's address cannot be read%s; %s", parseReason(text, err), forms)
	}
	given := parameters(config.RuntimeParams)
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	config.RuntimeParams = map[string]string{
		"application_name": cmp.Or(given.take("application_name"), given.take("fallback_application_name"), "farmrun"),
		"client_encoding":  "UTF8",
	}
	if options := given.take("options"); options != "" {
		config.RuntimeParams["options"] = options
	}
	if err := given.apply(config); err != nil {
		return nil, fmt.Errorf("the store's address: %w", err)
	}
	return &Address{config, given}, nil
}

func parseConfig(text string) (*pgconn.Config, error) {
	config, err := pgconn.ParseConfig(text)
	if dir := os.Getenv("PGSYSCONFDIR"); err != nil && dir != "" { // a service may be the site's, not the user's
		text = with(text, "servicefile", filepath.Join(dir, "pg_service.conf"))
		if site, siteErr := pgconn.ParseConfig(text); siteErr == nil {
			config, err = site, nil
		}
	}
	if err != nil {
		return nil, err
	}
	// With no host pgx assumes a socket's folder, and so would use no TLS.
	if addresses := parameters(config.RuntimeParams).get("hostaddr"); addresses != "" && filepath.IsAbs(config.Host) {
		return pgconn.ParseConfig(with(text, "host", addresses))
	}
	return config, nil
}

func isURL(text string) bool {
	return strings.HasPrefix(text, "postgres://") || strings.HasPrefix(text, "postgresql://")
}

// with returns the address with one more parameter, which overrides any earlier one.
func with(text, key, value string) string {
	if !isURL(text) {
		return text + " " + key + "='" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(value) + "'"
	}
	separator := "?"
	if strings.Contains(text, "?") {
		separator = "&"
	}
	return text + separator + key + "=" + strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
}

// hasStrayAt finds a URL whose password would be taken in part for a host or a database,
// which messages show.
func hasStrayAt(url string) bool {
	_, rest, _ := strings.Cut(url, "://")
	end := strings.IndexAny(rest+"/", "/?#")
	path, _, _ := strings.Cut(rest[end:], "=")
	return strings.Count(rest[:end], "@") > 1 || strings.Contains(path, "@")
}

// parseReason gives pgx's reason only for an address with no password, since it quotes parts.
func parseReason(text string, err error) string {
	before, _, hasUser := strings.Cut(strings.Replace(text, "://", "", 1), "@")
	if lower := strings.ToLower(text); hasUser && strings.Contains(before, ":") || strings.Contains(lower, "password") || strings.Contains(lower, "secret") {
		return " (it is not shown, since it holds a password)"
	}
	return ": " + err.Error()
}

// Apply gives a new connection the address's settings.
func (a *Address) Apply(ctx context.Context, pg *pgconn.PgConn) error {
	if len(a.settings) == 0 {
		return nil
	}
	var batch pgconn.Batch
	for _, name := range slices.Sorted(maps.Keys(a.settings)) {
		batch.ExecParams("SELECT set_config($1, $2, false)", [][]byte{[]byte(name), []byte(a.settings[name])}, nil, nil, nil)
	}
	return pg.ExecBatch(ctx, &batch).Close()
}

// Connect returns a connection that has the settings of the address in text.
func Connect(ctx context.Context, text string) (*pgconn.PgConn, error) {
	a, err := Parse(text)
	if err != nil {
		return nil, err
	}
	a.AfterConnect = a.Apply
	return pgconn.ConnectConfig(ctx, a.Config)
}

// InReach is an SQL condition for the tables, as rows c of pg_class, that a name may stand for. It
// leaves out another user's that lie further along the search_path, where the role can make its own.
const InReach = `pg_table_is_visible(c.oid) AND (pg_has_role(c.relowner, 'USAGE') OR has_table_privilege(c.oid, 'INSERT')
	OR NOT EXISTS (SELECT FROM pg_namespace n WHERE n.nspname = current_schema() AND n.oid <> c.relnamespace AND has_schema_privilege(n.oid, 'CREATE')))`
