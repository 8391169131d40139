package sink

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

// batchOf returns one result with the parameter x=1 and the fields of a JSON object.
func batchOf(t *testing.T, object string) Batch {
	fields, _, err := value.ParseJSON(nil, []byte(object), false)
	if err != nil {
		t.Fatal(err)
	}
	table := &store.Table{Name: "demo", Columns: []store.Column{{Column: value.Column{Name: "x", Type: value.Int}, Param: true}}}
	cells := value.AppendInt(nil, 1)
	for name, v := range value.Value(fields).Entries() {
		table.Columns = append(table.Columns, store.Column{Column: value.Column{Name: string(name), Type: v.Type()}})
		cells = append(cells, v...)
	}
	return Batch(store.Hide(store.Page{Table: table, Results: []store.Result{{Seq: 7, Cells: cells}}}))
}

func TestParameterAndResultOfOneNameStayApart(t *testing.T) {
	b := batchOf(t, `{"x": 2.5, "list": [1, "NaN"], "none": null, "unused": true}`)
	var p map[string]int
	r := struct {
		X    float64
		List []float64
		None string
	}{None: "stale"}
	if err := b.Params(0, &p); err != nil || len(p) != 1 || p["x"] != 1 {
		t.Errorf("Params gives %v, %v", p, err)
	}
	if err := b.Result(0, &r); err != nil || r.X != 2.5 || len(r.List) != 2 || !math.IsNaN(r.List[1]) || r.None != "" {
		t.Errorf("Result gives %+v, %v", r, err)
	}
	want := []Column{{"x", "int", true}, {"x", "float", false}, {"list", "json", false}, {"none", "", false}, {"unused", "bool", false}}
	if diff := cmp.Diff(want, b.Columns()); diff != "" {
		t.Error(diff)
	}
}

func TestResultOfOneValue(t *testing.T) {
	var list []int
	if err := batchOf(t, `{"result": [1, 2]}`).Result(0, &list); err != nil || !slices.Equal(list, []int{1, 2}) {
		t.Errorf("got %v, %v", list, err)
	}
}

func TestResultThatDoesNotFitIsAnError(t *testing.T) {
	for _, into := range []any{new(struct{ X int8 }), new(int8), struct{}{}, nil} {
		if err := batchOf(t, `{"x": 300}`).Result(0, into); err == nil || !strings.Contains(err.Error(), "result 7 of demo") {
			t.Errorf("%T: got %v", into, err)
		}
	}
}

func TestZeroValuesAreEmpty(t *testing.T) {
	var b Batch
	var s Spec
	if b.Len() != 0 || b.Table() != "" || b.Columns() != nil || s.Decode(&b) != nil || s.Campaign() != "" || s.Path("a") != "a" {
		t.Error("a zero Batch or Spec is not empty")
	}
}
