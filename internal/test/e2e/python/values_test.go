package python_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/farmrun/farmrun/internal/test/e2e"
	"github.com/farmrun/farmrun/internal/test/testbed"
)

func TestArraysSurvive(t *testing.T) {
	t.Parallel()
	e2e.EachStore(t, func(t *testing.T, store string) {
		c := newCampaign(t, "values.py:arrays", "params: {i: [1, 2, 3, 4]}")
		c.Store = store
		c.Run("-np", "2").Expect(1, `result\['wave'\] is a NumPy array of type complex128`, "over 67,108,864 elements")
		script(t, c, `
import farmrun, values
frame = farmrun.load("sweep.yaml")
assert list(frame.i) == [1, 2]
for name, sent in values.ARRAYS.items():
    sent = sent.astype(sent.dtype.newbyteorder("="))
    for got in frame[name]:
        assert (got.dtype, got.shape, got.tobytes()) == (sent.dtype, sent.shape, sent.tobytes()), (name, got)
`).Expect(0)
		if store != "" {
			expectRows(t, c, "SELECT fortran[2][3], (SELECT sum(x) FROM unnest(strided) x) FROM sweep WHERE i = 1", []string{"^6$", "^44$"})
		}
	})
}

func TestFormsOfResult(t *testing.T) {
	t.Parallel()
	c := newCampaign(t, "values.py:forms", "params: {form: [dataclass, tuple, scalar, none, dict], T: 1.0, n: 1}")
	c.Run("-np", "2").Expect(0)
	got := c.Do("export", "--format", "csv").Expect(0).Stdout()
	const want = `form,T,n,flag,high,list,low,result,slope
dataclass,1,1,,,,,,1
tuple,1,1,,2,,1,,
scalar,1,1,,,,,0.5,
none,1,1,,,,,,
dict,1,1,true,,"[1,""é""]",,,
`
	if got != want {
		t.Errorf("the export is\n%s\nwant\n%s", got, want)
	}
}

// Users' stored results depend on these numbers, so they never change.
const firstDraw = `^1,0.7494869075284376,[a-h]{8},"\[0.3539538741950903,0.5317746364986325\]",0.8588247287701012,1254434836,`

func TestDrawsDependOnTheTaskAlone(t *testing.T) {
	const config = "seed: 7\nparams: {i: {range: [1, 200]}}"
	plain := newCampaign(t, "values.py:draw", config)
	plain.Run("-np", "2").Expect(0)
	want := plain.Do("export").Expect(0).Stdout()
	if first := strings.Split(want, "\n")[1]; !regexp.MustCompile(firstDraw).MatchString(first) {
		t.Errorf("the first row is\n%s\nwant\n%s", first, firstDraw)
	}
	expectRows(t, plain, "SELECT count(DISTINCT own), count(DISTINCT plain), count(DISTINCT legacy), sum(plain = legacy) FROM sweep",
		[]string{"200", "200", "200", "^0$"})
	e2e.EachMPI(t, func(t *testing.T, m testbed.MPI) {
		e2e.EachStore(t, func(t *testing.T, store string) {
			c := newCampaign(t, "values.py:draw", config)
			c.Store, c.Launcher = store, e2e.Under(m)
			c.Write("hold", "")
			p := c.Start("-np", "2")
			p.Await("a task is held", func() bool { _, err := os.Stat(c.Path("held")); return err == nil && c.Stored() > 0 })
			p.KillAll()
			if err := os.Rename(c.Path("hold"), c.Path("crash")); err != nil {
				t.Fatal(err)
			}
			c.Run("-np", "3").Expect(0)
			if c.Number("SELECT max(_attempts) FROM sweep") < 2 {
				t.Error("no interpreter was killed")
			}
			if got := c.Do("export").Expect(0).Stdout(); got != want {
				t.Errorf("the export is\n%.600s\nwant\n%.600s", got, want)
			}
		})
	})
}
