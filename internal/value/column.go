package value

// Type is the type of a column. Stores keep these names, so they never change.
type Type string

// The column types. Every column can also hold null.
const (
	Unknown Type = "" // only nulls so far
	Bool    Type = "bool"
	Int     Type = "int"  // int64
	Uint    Type = "uint" // all of int64 and all of uint64
	Float   Type = "float"
	Text    Type = "text"
	Bytes   Type = "bytes"
	Time    Type = "time"
	JSON    Type = "json" // lists, maps, and columns of mixed kinds
)

// A Column is a parameter or a result field, under the name that the user gave it.
type Column struct {
	Name string `json:"name"`
	Type Type   `json:"type"`
}

// Type returns the narrowest column type that holds v.
func (v Value) Type() Type {
	return [...]Type{Unknown, Bool, Int, Uint, Float, Text, Bytes, Time, JSON, JSON}[v.Kind()]
}

// Widen returns the narrowest type that holds the values of both a and b. The order in
// which types are widened never changes the outcome.
func Widen(a, b Type) Type {
	switch {
	case a == b || b == Unknown:
		return a
	case a == Unknown:
		return b
	case !a.IsNumber() || !b.IsNumber():
		return JSON
	case a == Float || b == Float:
		return Float
	}
	return Uint
}

// IsNumber reports whether a column of this type holds numbers.
func (t Type) IsNumber() bool { return t == Int || t == Uint || t == Float }
