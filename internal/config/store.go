package config

import (
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/farmrun/farmrun/internal/event"
)

const sqlitePrefix = "sqlite:"

// readStore never shows the value in an error, since it may hold a password in any form.
func readStore(c *Config, key string, n *node) error {
	typed, err := n.word(key)
	if err != nil {
		return err
	}
	typed = strings.TrimSpace(typed)
	scheme, rest, _ := strings.Cut(typed, ":")
	switch {
	case scheme == "sqlite":
		return c.readSQLite(n, rest)
	case (scheme == "postgres" || scheme == "postgresql") && strings.HasPrefix(rest, "//"), isKeywordString(typed):
		c.Store = typed
		return nil
	}
	hint := event.DidYouMean(scheme, []string{"postgres", "postgresql", "sqlite"})
	if ext := filepath.Ext(typed); rest == "" && (ext == ".db" || strings.HasPrefix(ext, ".sqlite")) {
		hint = "; did you mean " + quote(sqlitePrefix+typed) + "?"
	} else if strings.HasPrefix(typed, "$") {
		hint = "; variables are not expanded here, so set FARM_STORE instead"
	}
	return n.errorf("store must be a URL (postgres://HOST/DATABASE), a keyword string (host=HOST dbname=DATABASE) or sqlite:PATH%s", hint)
}

func isKeywordString(s string) bool {
	keyword, _, ok := strings.Cut(s, "=")
	return ok && keyword != "" && strings.Trim(keyword, "abcdefghijklmnopqrstuvwxyz_ ") == ""
}

func (c *Config) readSQLite(n *node, file string) (err error) {
	file = strings.TrimPrefix(strings.TrimSpace(file), "//")
	if file == "" || file == ":memory:" {
		return n.errorf("store must name a file, as in sqlite:results.db")
	}
	dir := c.Dir
	if n.line == 0 { // a flag or a variable
		dir, err = os.Getwd()
		if err != nil {
			return n.errorf("cannot find the working directory: %v", err)
		}
	}
	c.Store = sqlitePrefix + resolve(dir, file)
	return nil
}

// RedactStore returns a store's URL or keyword string without its password. It also copes
// with a password whose special characters were not escaped.
func RedactStore(s string) string {
	if strings.HasPrefix(s, sqlitePrefix) {
		return s
	}
	scheme, rest, isURL := strings.Cut(s, "://")
	if !isURL || strings.Contains(scheme, "=") {
		return strings.TrimSpace(hidePasswords(patterns().keyword.ReplaceAllString(s, "")))
	}
	rest = withoutQueryPassword(rest)
	if at := strings.LastIndex(rest, "@"); at >= 0 && !atInQuery(rest) {
		user, _, _ := strings.Cut(rest[:at], ":")
		rest = user + rest[at:]
	}
	return scheme + "://" + rest
}

// atInQuery recognises host:5432/db?user=me@site, where nothing before the @ is a password.
func atInQuery(rest string) bool {
	base, query, _ := strings.Cut(rest, "?")
	keyword, _, _ := strings.Cut(query, "=")
	_, err := url.Parse("postgres://" + base)
	return err == nil && !strings.Contains(base, "@") && strings.Contains(base, "/") && isKeywordString(query) && !strings.Contains(keyword, "@")
}

func withoutQueryPassword(rest string) string {
	base, query, _ := strings.Cut(rest, "?")
	var kept []string
	dropping, dropped := false, false
	for part := range strings.SplitSeq(query, "&") {
		if keyword, _, ok := strings.Cut(part, "="); ok {
			plain, _ := url.QueryUnescape(keyword)
			dropping = strings.HasSuffix(strings.ToLower(plain), "password")
		}
		dropped = dropped || dropping
		if !dropping {
			kept = append(kept, part)
		}
	}
	if !dropped {
		return rest
	}
	return strings.TrimSuffix(base+"?"+strings.Join(kept, "&"), "?")
}

// patterns are compiled on first use, to keep the program's start short.
var patterns = sync.OnceValue(func() (p struct{ keyword, assigned, url, name *regexp.Regexp }) {
	const secret = `(?:password|passwd|secret|token|api[-_]?key|credentials?|authorization)`
	p.keyword = regexp.MustCompile(`(?is)\s*\b\w*password\s*=\s*(?:'(?:\\.|[^'])*'?|"[^"]*"|(?:\\.|\S)*)`)
	p.assigned = regexp.MustCompile(`(?is)(` + secret + `\s*=\s*)(?:'(?:\\.|[^'])*'?|"[^"]*"|(?:\\.|[^\s"])+)`)
	p.url = regexp.MustCompile(`(://[^\s:/@]*):\S*@`)
	p.name = regexp.MustCompile(`(?i)` + secret + `$|^(?:pass|pwd)$|secret`)
	return p
})

const hidden = "xxxxx"

// hidePasswords hides the passwords in any text: those in URLs, and those after password= and the like.
func hidePasswords(text string) string {
	if !strings.ContainsAny(text, "@=") {
		return text
	}
	return patterns().url.ReplaceAllString(patterns().assigned.ReplaceAllString(text, "${1}"+hidden), "$1@")
}
