package table

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

func TestWhatRWritesIsRead(t *testing.T) {
	const frames = `
		d <- data.frame(id = c("007", "x y"), T = c(1.5, NA), note = c('a " b, c', '5"'), ok = c(TRUE, FALSE))
		p <- data.frame(id = c("a", "b", "c"), T = c(1.5, NA, 1e5))
		n <- p[1:2, ]; rownames(n) <- c("Fiat 128", "Volvo")
	`
	const (
		d = `id:text T:float note:text ok:bool | "007" 1.5 "a \" b, c" true | "x y" null "5\"" false`
		p = `id:text T:float | "a" 1.5 | "b" null | "c" 1e+05`
		n = `row_name:text id:text T:float | "Fiat 128" "a" 1.5 | "Volvo" "b" null`
	)
	cases := []struct{ call, want string }{
		{`write.table(d, f)`, d},
		{`write.table(d, f, row.names = FALSE)`, d},
		{`write.table(d, f, col.names = NA)`, d},
		{`write.table(d, f, qmethod = "double")`, d},
		{`write.table(d, f, dec = ",")`, d},
		{`write.table(d, f, sep = "\t")`, d},
		{`write.table(d, f, sep = "\t", row.names = FALSE, na = "")`, d},
		{`write.table(d, f, sep = ",")`, d},
		{`write.table(d, f, sep = ";", dec = ",", eol = "\r\n")`, d},
		{`write.csv(d, f)`, d},
		{`write.csv2(d, f)`, d},
		{`write.table(p, f, quote = FALSE)`, p},
		{`write.table(p, f, quote = FALSE, sep = "\t")`, p},
		{`write.table(n, f)`, n},
		{`write.table(n, f, quote = FALSE, sep = "\t")`, n},
		{`write.csv(n, f)`, n},
		{`write.table(p[c(3, 1), ], f, quote = FALSE)`, `id:text T:float | "c" 1e+05 | "a" 1.5`},
		{`write.table(p[1, ], f)`, `id:text T:float | "a" 1.5`},
		{`write.table(p["id"], f)`, `id:text | "a" | "b" | "c"`},
		{`write.table(matrix(1:2), f, quote = FALSE)`, `V1:int | 1 | 2`},
		{`write.table(matrix(1:4, 2), f)`, `V1:int V2:int | 1 3 | 2 4`},
	}
	script := frames
	for i, c := range cases {
		script += "f <- '" + strconv.Itoa(i) + "'; " + c.call + "\n"
	}
	r := exec.Command("Rscript", "--vanilla", "-")
	r.Dir = t.TempDir()
	r.Stdin = strings.NewReader(script)
	if out, err := r.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for i, c := range cases {
		written, err := os.ReadFile(filepath.Join(r.Dir, strconv.Itoa(i)))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := show(t, string(written), Options{}); got != c.want {
			t.Errorf("%s wrote\n%s got %s, %v\nwant %s", c.call, written, got, err, c.want)
		}
	}
}
