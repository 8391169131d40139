package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// The dialects of SQL, as Store.Dialect names them.
const (
	Postgres = "postgres"
	SQLite   = "sqlite"
)

// TimeLayout is the form of a time that is held as text. It is always in UTC.
const TimeLayout = "2006-01-02T15:04:05.000000Z"

// MaxColumns is the most parameters and result fields that one table holds. That many
// numbers still fit a PostgreSQL row.
const MaxColumns = 900

// An Opener opens one campaign at an address.
type Opener func(ctx context.Context, address, campaign string) (Store, error)

var openers = map[string]Opener{}

// Register makes a dialect known to Open. Call it only from init.
func Register(dialect string, open Opener) { openers[dialect] = open }

// Open returns the store of a campaign. The address is sqlite:PATH, or a PostgreSQL URL or
// keyword string. A server that cannot be reached is ErrAway. Open creates nothing.
func Open(ctx context.Context, address, campaign string) (Store, error) {
	if campaign == "" {
		return nil, errors.New("the campaign has no name; set name in the config")
	}
	dialect := Postgres
	if strings.HasPrefix(address, SQLite+":") {
		dialect = SQLite
	}
	open, ok := openers[dialect]
	if !ok {
		return nil, fmt.Errorf("this program was built without the %s store; import sink/%[1]s", dialect)
	}
	return open(ctx, address, campaign)
}

// Quote returns the name of a table or column as both dialects need it in SQL.
func Quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }
