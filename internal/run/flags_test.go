package run

import (
	"strings"
	"testing"
)

func TestEveryFormOfStoreFlagLosesItsPassword(t *testing.T) {
	for _, store := range []string{"postgres://kim:s3cret@db/lab", "postgres://db/lab?password=s3cret", "host=db password='s3cret x'"} {
		for _, prefix := range []string{"", "--store=", "store=", "--set=store="} {
			if got := withoutPassword(prefix + store); strings.Contains(got, "s3cret") || !strings.HasPrefix(got, prefix) || !strings.Contains(got, "db") {
				t.Errorf("%s%s shows as %s", prefix, store, got)
			}
		}
	}
	for _, arg := range []string{"passwords.yaml", "--store=postgres://db/lab", "--json"} {
		if got := withoutPassword(arg); got != arg {
			t.Errorf("%s shows as %s", arg, got)
		}
	}
}
