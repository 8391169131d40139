package farm

// An Array is numbers or bools in a shape. As a result field or a whole result it is an array
// column: a native array in PostgreSQL, a NumPy .npy blob in SQLite, and a LIST in Parquet.
// A plain slice is JSON instead, and so is an Array inside a slice, a nested map or a nested struct.
//
// An Array has up to 6 dimensions and 2^26 elements. A task fails, without a retry, if its
// Shape does not match its Data.
type Array[T ~bool | ~float32 | ~float64 | ~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64] struct {
	// Shape is the size of each dimension, the outermost first. Nil stands for one dimension
	// of len(Data). An Array that comes from farmrun always has its Shape.
	Shape []int
	// Data is the elements in row-major order: the last index varies fastest.
	Data []T `farm:"array"`
}
