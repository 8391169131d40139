package protocol

import (
	"bytes"
	"errors"
	"math"
	"reflect"
	"runtime"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/farmrun/farmrun/internal/task/command"
	"github.com/farmrun/farmrun/internal/value"
)

// filled returns a message of a kind with no field left zero.
func filled(kind reflect.Type) any {
	v, next := reflect.New(kind).Elem(), int64(0)
	fill(v, &next)
	return v.Interface()
}

func fill(v reflect.Value, next *int64) {
	*next++
	switch v.Kind() {
	case reflect.Interface:
		v.Set(reflect.ValueOf(filled(reflect.TypeFor[*command.Spec]())))
	case reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i), next)
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), next)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fallthrough
	case reflect.Array:
		for i := range v.Len() {
			fill(v.Index(i), next)
		}
	case reflect.Map:
		key, item := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(key, next)
		fill(item, next)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, item)
	case reflect.String:
		v.SetString("é\x00" + string(rune('a'+*next)))
	case reflect.Bool:
		v.SetBool(true)
	default:
		if v.CanInt() {
			v.SetInt(math.MaxInt64 - *next)
		} else {
			v.SetUint(math.MaxUint64 - uint64(*next))
		}
	}
}

func TestEveryMessageComesBackWithItsTail(t *testing.T) {
	for _, kind := range kinds {
		for _, want := range []any{reflect.Zero(kind).Interface(), filled(kind)} {
			encoded := Encode(want, 4)
			got, tail, err := Decode(append(encoded, "tail"...))
			if err != nil || string(tail) != "tail" {
				t.Fatalf("%T: tail %q, error %v", want, tail, err)
			}
			if diff := cmp.Diff(want, reflect.ValueOf(got).Elem().Interface()); diff != "" {
				t.Errorf("%T: %s", want, diff)
			}
			for n := range encoded {
				if _, _, err := Decode(encoded[:n]); !errors.Is(err, ErrMalformed) {
					t.Errorf("%T cut to %d bytes: %v", want, n, err)
				}
			}
		}
	}
}

func TestTasksAndResultsComeBackFromABatch(t *testing.T) {
	task := Task{Key: Key{Number: 1e12, Step: 7}, ID: value.ID{1, 15: 2}, Replicate: 1 << 40, Attempt: 1, Function: 3, Shares: 4, Params: value.Value{0x91, 5}}
	entry, rest, err := Split(task.Append(task.Append(nil)), TaskHeader)
	if err != nil || !bytes.Equal(entry, rest) {
		t.Fatalf("split into %x and %x: %v", entry, rest, err)
	}
	var gotTask Task
	SetAttempt(entry, 9)
	gotTask.Read(entry)
	task.Attempt = 9
	if !cmp.Equal(task, gotTask) {
		t.Error(cmp.Diff(task, gotTask))
	}

	result := Result{Key: Key{Number: 1e12}, Origin: FromTeam, Signal: 15, Started: 1 << 51, Took: 100 * time.Hour, ParamsBytes: 70_000, Status: FailedForGood, Body: value.Value{0x91, 5}}
	entry, _, err = Split(result.Append(result.Append(nil)), ResultHeader)
	if err != nil {
		t.Fatal(err)
	}
	var gotResult Result
	gotResult.Read(entry)
	if !cmp.Equal(result, gotResult) || Charge(entry) != resultOverhead+70_002 {
		t.Errorf("charge %d; %s", Charge(entry), cmp.Diff(result, gotResult))
	}
}

func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func FuzzDecode(f *testing.F) {
	for i, kind := range kinds {
		f.Add(Encode(filled(kind), 0))
		for _, declares := range []byte{0xc6, 0xdb, 0xdd, 0xdf} { // 2^31 bytes, characters, items or pairs
			f.Add([]byte{byte(i), 0x91, declares, 0x7f, 0xff, 0xff, 0xff})
		}
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		var m any
		var err error
		if n := allocated(func() { m, _, err = Decode(b) }); n > 1<<20+256*uint64(len(b)) {
			t.Fatalf("%d bytes allocated %d", len(b), n)
		}
		if err != nil {
			return
		}
		if _, _, err := Decode(Encode(reflect.ValueOf(m).Elem().Interface(), 0)); err != nil {
			t.Fatalf("%+v does not decode again: %v", m, err)
		}
	})
}

func FuzzSplit(f *testing.F) {
	f.Add((&Task{Params: value.Value{0x90}}).Append(nil))
	f.Add((&Result{Body: value.Value{0x90}}).Append(nil))
	f.Add(bytes.Repeat([]byte{0xff}, 60))
	f.Add(make([]byte, 60))
	f.Fuzz(func(t *testing.T, batch []byte) {
		if entry, rest, err := Split(batch, TaskHeader); err == nil {
			var task Task
			task.Read(entry)
			if !bytes.Equal(append(task.Append(nil), rest...), batch) {
				t.Fatalf("%+v is not what was read", task)
			}
		}
		if entry, rest, err := Split(batch, ResultHeader); err == nil {
			var r Result
			r.Read(entry)
			if !bytes.Equal(append(r.Append(nil), rest...), batch) || r.Step == 0 && Charge(entry) < resultOverhead {
				t.Fatalf("%+v is not what was read", r)
			}
		}
	})
}
