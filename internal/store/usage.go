package store

import "math"

// The names of the columns that hold a Usage.
const (
	MemoryColumn = "_memory"
	CPUColumn    = "_cpu_seconds"
)

// Usage is what an attempt's processes took. It is zero where they were not measured.
type Usage struct {
	Memory     int64 // at its peak, in bytes
	CPUSeconds float64
}

// UsageBytes is the size of an encoded Usage.
const UsageBytes = 16

// Known reports whether there was a measurement.
func (u Usage) Known() bool { return u.Memory != 0 }

// Add takes in the usage of other processes. The peak stays that of the largest.
func (u *Usage) Add(other Usage) {
	u.Memory = max(u.Memory, other.Memory)
	u.CPUSeconds += other.CPUSeconds
}

// Append appends the encoding of a known Usage. It follows a result's body, so that the many tasks
// with no process of their own do not carry it.
func (u Usage) Append(dst []byte) []byte {
	if !u.Known() {
		return dst
	}
	return le.AppendUint64(le.AppendUint64(dst, uint64(u.Memory)), math.Float64bits(u.CPUSeconds))
}

// CutUsage takes an encoded Usage off the end of b, if b can hold one.
func CutUsage(b []byte) (before []byte, u Usage) {
	at := len(b) - UsageBytes
	if at < 0 {
		return b, Usage{}
	}
	return b[:at:at], Usage{int64(le.Uint64(b[at:])), math.Float64frombits(le.Uint64(b[at+8:]))}
}
