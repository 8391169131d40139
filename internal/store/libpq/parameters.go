package libpq

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// parameters are those of an address that pgx has not used.
type parameters map[string]string

// variables stand in for parameters that the address and its service leave out.
var variables = map[string]string{
	"hostaddr": "PGHOSTADDR", "gssencmode": "PGGSSENCMODE", "sslcrl": "PGSSLCRL", "sslcrldir": "PGSSLCRLDIR",
	"requirepeer": "PGREQUIREPEER", "requiressl": "PGREQUIRESSL",
	"ssl_min_protocol_version": "PGSSLMINPROTOCOLVERSION", "ssl_max_protocol_version": "PGSSLMAXPROTOCOLVERSION",
}

// ignored parameters change neither where a connection leads nor how safe it is. A watchdog does
// the work of tcp_user_timeout, and all connections of a run must go to one server.
var ignored = []string{
	"client_encoding", "tcp_user_timeout", "load_balance_hosts", "sslcompression", "sslkeylogfile", "gsslib", "gssdelegation",
	"oauth_issuer", "oauth_client_id", "oauth_client_secret", "oauth_scope",
}

// lacking parameters ask for what farmrun cannot do, and must not silently go without.
var lacking = []struct {
	key      string
	harmless []string // values
	remedy   string
}{
	{"gssencmode", []string{"disable", "prefer"}, "set gssencmode=disable, and encrypt with sslmode=verify-full"},
	{"sslcrl", nil, "set sslcrl='' to connect without a list of revoked certificates"},
	{"sslcrldir", nil, "set sslcrldir='' to connect without lists of revoked certificates"},
	{"requirepeer", nil, "set requirepeer='' to connect without checking who runs the server"},
	{"requiressl", []string{"0"}, "set requiressl=0 and sslmode=require"},
	{"replication", []string{"0", "false", "off", "no"}, "leave it out"},
	{"scram_client_key", nil, "put the password in ~/.pgpass"},
	{"scram_server_key", nil, "put the password in ~/.pgpass"},
}

func (p parameters) get(key string) string {
	if value, ok := p[key]; ok {
		return value
	}
	return os.Getenv(variables[key])
}

func (p parameters) take(key string) string {
	defer delete(p, key)
	return p.get(key)
}

// describe names a parameter for a message, without its value, which may be a secret.
func describe(key string) string {
	if variable := variables[key]; os.Getenv(variable) != "" {
		return key + " (" + variable + ")"
	}
	return key
}

// apply takes out all parameters of libpq's, which leaves the settings for the server.
func (p parameters) apply(config *pgconn.Config) error {
	for _, key := range ignored {
		delete(p, key)
	}
	for _, l := range lacking {
		if value := p.take(l.key); value != "" && !slices.Contains(l.harmless, value) {
			return fmt.Errorf("farmrun cannot do what %s asks for; %s", describe(l.key), l.remedy)
		}
	}
	servers := append([]*pgconn.FallbackConfig{{Host: config.Host, Port: config.Port, TLSConfig: config.TLSConfig}}, config.Fallbacks...)
	return errors.Join(p.applyKeepalives(config), p.applyHostaddr(config, servers), p.applyTLSVersions(servers))
}

func (p parameters) applyKeepalives(config *pgconn.Config) error {
	numbers := map[string]int{"keepalives": 1}
	for _, key := range []string{"keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count"} {
		if text := p.take(key); text != "" {
			n, err := strconv.ParseUint(text, 10, 15)
			if err != nil {
				return fmt.Errorf("%s is %q; give a whole number from 0 to 32767", key, text)
			}
			numbers[key] = int(n)
		}
	}
	dialer := net.Dialer{KeepAlive: -1, KeepAliveConfig: net.KeepAliveConfig{ // -1 leaves it to Enable
		Enable:   numbers["keepalives"] != 0,
		Idle:     time.Duration(numbers["keepalives_idle"]) * time.Second,
		Interval: time.Duration(numbers["keepalives_interval"]) * time.Second,
		Count:    numbers["keepalives_count"],
	}}
	config.DialFunc = dialer.DialContext
	return nil
}

// applyHostaddr answers the look-up of each host, whose name still serves for TLS and ~/.pgpass.
func (p parameters) applyHostaddr(config *pgconn.Config, servers []*pgconn.FallbackConfig) error {
	list := p.take("hostaddr")
	if list == "" {
		return nil
	}
	// pgx lists a server once with TLS and once without.
	servers = slices.CompactFunc(slices.Clone(servers), func(a, b *pgconn.FallbackConfig) bool { return a.Host == b.Host && a.Port == b.Port })
	addresses, byHost := strings.Split(list, ","), map[string][]string{}
	if len(addresses) != len(servers) {
		return fmt.Errorf("%s has %d addresses for %d hosts; give one for each", describe("hostaddr"), len(addresses), len(servers))
	}
	for i, address := range addresses {
		if address == "" {
			continue
		}
		if _, err := netip.ParseAddr(address); err != nil {
			return fmt.Errorf("%s holds %q, which is no IP address; give a name as host", describe("hostaddr"), address)
		}
		byHost[servers[i].Host] = append(byHost[servers[i].Host], address)
	}
	lookUp := config.LookupFunc
	config.LookupFunc = func(ctx context.Context, host string) ([]string, error) {
		if found, ok := byHost[host]; ok {
			return found, nil
		}
		return lookUp(ctx, host)
	}
	return nil
}

var tlsVersions = map[string]uint16{"": 0, "tlsv1": tls.VersionTLS10, "tlsv1.1": tls.VersionTLS11, "tlsv1.2": tls.VersionTLS12, "tlsv1.3": tls.VersionTLS13}

func (p parameters) applyTLSVersions(servers []*pgconn.FallbackConfig) error {
	var versions []uint16
	for _, key := range []string{"ssl_min_protocol_version", "ssl_max_protocol_version"} {
		text := p.take(key)
		version, ok := tlsVersions[strings.ToLower(text)]
		if !ok {
			return fmt.Errorf("%s is %q; write TLSv1.2 or TLSv1.3", describe(key), text)
		}
		versions = append(versions, version)
	}
	for _, server := range servers {
		if server.TLSConfig != nil {
			server.TLSConfig.MinVersion, server.TLSConfig.MaxVersion = versions[0], versions[1]
		}
	}
	return nil
}
