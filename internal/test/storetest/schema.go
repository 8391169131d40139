package storetest

import (
	"strings"
	"testing"

	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/value"
)

var schemaTests = map[string]func(*testing.T, Backend){
	"AwkwardColumnNamesStayDistinct":   testColumnNames,
	"AwkwardCampaignNamesWork":         testCampaignNames,
	"ParameterTypesWiden":              testParamWidening,
	"ChangedResultTypeIsRefused":       testResultTypes,
	"AssumeFillsOldRowsAndOldSpools":   testAssume,
	"FreshStartsAgainOnlyWhileEmpty":   testFresh,
	"ForeignTableIsNeverTouched":       testForeignTable,
	"TableDroppedByHandIsComputedAnew": testDroppedTable,
	"NewerFormatIsRefused":             testNewerFormat,
}

func testColumnNames(t *testing.T, b Backend) {
	long := strings.Repeat("é", 40)
	c := Open(t, b.Address(t), "c").Own().Define(Signature("T:int t:int t_2:int error:int", ""))
	c.Commit(record(0, JSON("[1, 2, 3, 4]"), JSON(`{"T": 5, "_id": 6, "xmin": 7, "rowid": 8, "": 9, "a\"\u0000": 10, "%sa": 11, "%[1]sb": 12, "$1?": 13}`, long)))
	failed := failure(1, "no")
	failed.Params = JSON("[1, 2, 3, 4]")
	c.Commit(failed)
	table, _ := c.Read(store.Query{})
	var names, sql []string
	for _, col := range table.Columns {
		names, sql = append(names, col.Name), append(sql, col.SQL)
	}
	Equal(t, names, []string{"T", "t", "t_2", "error", "", "$1?", "T", "_id", `a"\x00`, "rowid", "xmin", long + "a", long + "b"})
	want := []string{"T", "t", "t_2", "error", "unnamed", "$1?", "T_result", "_id_result", `a"\x00`, "rowid", "xmin_result"}
	if c.Store.Dialect() == store.SQLite {
		want[1], want[9], want[10] = "t_3", "rowid_result", "xmin"
	}
	Equal(t, sql[:len(want)], want)
	c.WantRows(store.Query{}, "1 2 3 4 9 13 5 6 10 8 7 11 12")
	c.WantSelect(`SELECT "T", error, `+store.Quote(sql[12])+" FROM c", "1 4 12")
	c.WantSelect(`SELECT "T", error, error_param FROM c_failures`, "1 no 4")

	c.Own().Define(Signature("t:int T:int", "xmin:int"))
	c.WantRows(store.Query{}, "2 1 4 3 7 9 13 5 6 10 8 11 12")
	Equal(t, c.Describe().Tables[0].Columns[0].SQL, sql[1])
}

func testCampaignNames(t *testing.T, b Backend) {
	address, long := b.Address(t), strings.Repeat("n", 70)
	for n, name := range []string{"My-Run", `it's "x"; --`, "select", "sqlite_x", "100%s", long + "a", long + "b", long[:60]} {
		c := Open(t, address, name).Own().Define(Signature("x:int", "y:int"))
		c.Commit(Result(n), failure(99, "no"))
		table := c.Describe().Tables[0]
		if len(name) <= 63 && name != "sqlite_x" {
			Equal(t, table.Name, name)
		}
		c.WantSelect("SELECT count(*) FROM "+store.Quote(table.Name), "1")
		c.WantSelect("SELECT x FROM "+store.Quote(table.Failures), "99")
	}
}

func testParamWidening(t *testing.T, b Backend) {
	c := Start(t, b.Address(t))
	b.Exec(t, c.Address, "CREATE INDEX mine ON c (x)")
	c.Commit(Result(1), failure(9, "no"))
	c.Own().Define(Signature("x:float", "y:int")).Commit(record(2, JSON("[1e15]"), JSON("[2]")), record(3, JSON("[1e-7]"), JSON("[3]")))
	c.Own().Define(Signature("x:text", "y:int")).Commit(record(4, JSON(`["a"]`), JSON("[4]")))
	c.Own().Define(Signature("x:int", "y:int")).Commit(Result(5))
	c.WantRows(store.Query{}, `"1" 10`, `"1000000000000000" 2`, `"1e-07" 3`, `"a" 4`, `"5" 50`)
	c.Own().Define(Signature("x:json", "y:int"))
	c.WantRows(failures, `"9"`)
	Equal(t, c.Describe().Rewrites, 3)
	b.Exec(t, c.Address, "DROP INDEX mine")
}

func testResultTypes(t *testing.T, b Backend) {
	c := Start(t, b.Address(t))
	c.Commit(failure(0, "no"))
	c.Define(Signature("x:int", "y:time")).Define(Signature("x:int", "y:int")).Commit(Result(1))
	WantError(t, c.tryDefine(Signature("x:int", "y:text")), nil, `"y"`, "text", "int", "forget")
	c.Define(Signature("x:int", "z:bool y:float")).Commit(record(2, JSON("[2]"), JSON("[true, 0.5]")))
	c.Define(Signature("x:int", "y:int")).Commit(Result(3))
	c.WantRows(store.Query{}, "1 10 null", "2 0.5 true", "3 30 null")
	c.WantRows(failures, "0")
	Equal(t, c.Owner.Campaign().Tables, c.Describe().Tables)
}

func testAssume(t *testing.T, b Backend) {
	c := Start(t, b.Address(t))
	c.Commit(Result(0), failure(9, "no"))
	spool := func(n int) {
		batch := c.Batch(Result(n))
		batch.Run = 1
		_, err := c.Owner.Commit(t.Context(), batch)
		Check(t, err)
	}
	c.Own()
	spool(1)
	def := store.Definition{Params: []string{"h", "x"}, Assume: map[string]value.Value{"h": JSON("0.5")}}
	Check(t, c.Owner.Define(t.Context(), def, []store.Signature{Signature("h:int x:int", "y:int")}, false))
	spool(2)
	c.WantRows(store.Query{}, "0.5 0 0", "0.5 1 10", "0.5 2 20")
	c.WantRows(failures, "0.5 9")
	c.WantSelect("SELECT max(_run) FROM c", "1")
	Equal(t, c.Describe().Definition, def)
	Equal(t, c.Describe().Rewrites, 1)
}

func testFresh(t *testing.T, b Backend) {
	c := Start(t, b.Address(t))
	c.Commit(failure(0, "no"))
	c.Signatures = []store.Signature{Signature("a:int", "b:int")}
	for n := range 2 {
		Check(t, c.Owner.Define(t.Context(), store.Definition{}, c.Signatures, true))
		c.Commit(Result(n))
	}
	c.WantRows(store.Query{}, "0 0", "1 10")
	c.WantCounts(store.Counts{Done: 2})
}

func testForeignTable(t *testing.T, b Backend) {
	c := Start(t, b.Address(t))
	b.Exec(t, c.Address, "CREATE TABLE mine (x bigint)")
	for _, name := range []string{"mine", "c_failures", "farmrun_runs"} {
		WantError(t, Open(t, c.Address, name).Own().tryDefine(c.Signatures[0]), nil, `"`+name+`"`, "did not create")
	}
	c.Commit(Result(0))
	b.Exec(t, c.Address, "CREATE TABLE copy AS SELECT * FROM c; DROP TABLE c; ALTER TABLE copy RENAME TO c")
	_, err := c.Owner.Commit(t.Context(), c.Batch(Result(1)))
	WantError(t, err, nil, "did not create")
	WantError(t, c.tryRead(t.Context(), store.Query{}), nil, "did not create")
	Check(t, c.Owner.Release(t.Context(), "gave up"))
	_, err = c.Store.Own(t.Context(), NewRun())
	WantError(t, err, nil, "did not create")

	owner, err := c.Store.Own(t.Context(), nil)
	Check(t, err)
	_, _, err = owner.Forget(t.Context(), nil)
	Check(t, err)
	Check(t, owner.Drop(t.Context()))
	Open(t, c.Address, "mine").WantSelect("SELECT x FROM c", "0")
}

func testDroppedTable(t *testing.T, b Backend) {
	c := Start(t, b.Address(t))
	c.Commit(Result(0))
	b.Exec(t, c.Address, "DROP TABLE c")
	c.WantCounts(store.Counts{})
	WantError(t, c.tryRead(t.Context(), store.Query{}), nil, "has been dropped")
	Equal(t, len(known(c.Own())), 0)
	receipt := c.Commit(Result(0))
	Equal(t, []int64{receipt.LastSeq, int64(len(receipt.Warnings)), c.Describe().Forgets}, []int64{2, 1, 1})

	b.Exec(t, c.Address, "DELETE FROM c; ALTER TABLE c ADD COLUMN note text")
	Equal(t, len(known(c.Own())), 0)
	c.Commit(Result(0))
	Check(t, c.Owner.Release(t.Context(), "done"))
	b.Exec(t, c.Address, "ALTER TABLE c DROP COLUMN y")
	_, err := c.Store.Own(t.Context(), NewRun())
	WantError(t, err, nil, "not as farmrun left it")
}

func testNewerFormat(t *testing.T, b Backend) {
	c := Start(t, b.Address(t))
	Check(t, c.Owner.Release(t.Context(), "done"))
	b.Exec(t, c.Address, "UPDATE farmrun_campaigns SET format = 3; ALTER TABLE farmrun_campaigns DROP COLUMN catalog")
	_, err := c.Store.Campaign(t.Context())
	WantError(t, err, nil, "format 3", "newer farmrun")
	_, err = c.Store.Own(t.Context(), NewRun())
	WantError(t, err, nil, "format 3")
}
