package testbed

import (
	"context"
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

func connect(t *testing.T, url string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

func execute(t *testing.T, conn *pgx.Conn, sql string) {
	t.Helper()
	_, err := conn.Exec(t.Context(), sql)
	must(t, err)
}

func wantAnswer(t *testing.T, url, sql, want string) {
	t.Helper()
	var got string
	must(t, connect(t, url).QueryRow(t.Context(), "SELECT ("+sql+")::text").Scan(&got))
	if got != want {
		t.Fatalf("%s gives %s, want %s", sql, got, want)
	}
}

func TestEachDatabaseIsFreshAndUTF8(t *testing.T) {
	execute(t, connect(t, Database(t)), "CREATE TABLE kept (n int)")
	second := Database(t)
	wantAnswer(t, second, "to_regclass('kept') IS NULL", "true")
	wantAnswer(t, second, "current_setting('server_encoding')", "UTF8")
}

func TestKilledServerRecoversItsCommitsOnTheSamePort(t *testing.T) {
	pg := NewPostgres(t)
	conn := connect(t, pg.URL())
	execute(t, conn, "CREATE TABLE kept AS SELECT 1 AS n")
	execute(t, conn, "BEGIN; INSERT INTO kept VALUES (10)")
	pg.Kill()
	if conn.Ping(t.Context()) == nil {
		t.Fatal("a backend survived Kill")
	}
	pg.Start()
	if !strings.Contains(pg.Log(), "automatic recovery") {
		t.Errorf("the server had time to shut down:\n%s", pg.Log())
	}
	wantAnswer(t, pg.URL(), "SELECT sum(n) FROM kept", "1")
	pg.Stop()
	pg.Start()
	wantAnswer(t, pg.SocketURL(), "SELECT sum(n) FROM kept", "1")
	pg.Kill() // the clean-up must cope with a killed server
}

func TestPasswordIsAskedFor(t *testing.T) {
	pg := NewPostgres(t, Password("p@ss/w:rd é"), Durable())
	wantAnswer(t, pg.URL(), "current_setting('fsync')", "on")
	u, err := url.Parse(pg.URL())
	must(t, err)
	u.User = url.UserPassword(superuser, "wrong")
	if _, err := pgx.Connect(t.Context(), u.String()); err == nil || !strings.Contains(err.Error(), "28P01") {
		t.Fatalf("connecting with a wrong password: %v", err)
	}
}

func TestCutProxyPassesNothingUntilMended(t *testing.T) {
	p := NewProxy(t, Database(t))
	conn := connect(t, p.URL())
	p.Cut()
	if conn.Ping(t.Context()) == nil {
		t.Error("a connection survived Cut")
	}
	if _, err := pgx.Connect(t.Context(), p.URL()); err == nil {
		t.Error("a cut proxy let a new connection through")
	}
	p.Mend()
	wantAnswer(t, p.URL(), "repeat('x', 100000)", strings.Repeat("x", 100000))
}

func TestLostCommitReplyStillCommits(t *testing.T) {
	const insert = "INSERT INTO kept VALUES (1)"
	commits := map[string]func(context.Context, *pgx.Conn) error{
		"simple": func(ctx context.Context, conn *pgx.Conn) error {
			_, err := conn.Exec(ctx, insert+"; commit")
			return err
		},
		"extended": func(ctx context.Context, conn *pgx.Conn) error {
			_, _ = conn.Exec(ctx, insert)
			return conn.PgConn().ExecParams(ctx, "END", nil, nil, nil, nil).Read().Err
		},
		"pipelined": func(ctx context.Context, conn *pgx.Conn) error {
			var batch pgx.Batch
			batch.Queue(insert)
			batch.Queue("COMMIT")
			return conn.SendBatch(ctx, &batch).Close()
		},
	}
	for name, commit := range commits {
		t.Run(name, func(t *testing.T) {
			p := NewProxy(t, Database(t))
			conn := connect(t, p.URL())
			p.LoseCommitReply()
			execute(t, conn, "CREATE TABLE kept (n int); SELECT 'COMMIT'")
			execute(t, conn, "BEGIN")
			if err := commit(t.Context(), conn); err == nil || p.LostReplies() != 1 {
				t.Fatalf("commit gave %v with %d lost replies, want an error and 1", err, p.LostReplies())
			}
			wantAnswer(t, p.URL(), "SELECT count(*) FROM kept", "1")
			execute(t, connect(t, p.URL()), "BEGIN; COMMIT")
		})
	}
}
