package store

import "math"

// The names of the columns that hold a Usage.
const (
	MemoryColumn = "_memory"
	CPUColumn    = "_cpu_seconds"
	StderrColumn = "_stderr"
)

// Usage is what an attempt's processes took, and the last that they said. It is zero where they
// were not measured.
type Usage struct {
	Memory     int64 // at its peak, in bytes
	CPUSeconds float64
	Stderr     string // up to StderrBytes of its end, if the attempt succeeded
}

const (
	// StderrBytes is how much of its stderr a result keeps.
	StderrBytes = 2 << 10
	// MaxUsageBytes is the largest size of an encoded Usage.
	MaxUsageBytes = StderrBytes + 4 + usageNumbers

	// An encoded Usage ends in its two numbers. If a bit of the first says so, the text and its size come before.
	usageNumbers = 16
	hasStderr    = 1 << 63
)

// Known reports whether there was a measurement.
func (u Usage) Known() bool { return u.Memory != 0 || u.Stderr != "" }

// Add takes in the usage of other processes. The peak stays that of the largest.
func (u *Usage) Add(other Usage) {
	u.Memory = max(u.Memory, other.Memory)
	u.CPUSeconds += other.CPUSeconds
}

// Size returns that of the encoding.
func (u Usage) Size() int {
	switch {
	case u.Stderr != "":
		return len(u.Stderr) + 4 + usageNumbers
	case u.Known():
		return usageNumbers
	}
	return 0
}

// Append appends the encoding of a known Usage. It follows a result's body, so that the many tasks
// with no process of their own do not carry it.
func (u Usage) Append(dst []byte) []byte {
	if !u.Known() {
		return dst
	}
	memory := uint64(u.Memory)
	if u.Stderr != "" {
		dst = le.AppendUint32(append(dst, u.Stderr...), uint32(len(u.Stderr)))
		memory |= hasStderr
	}
	return le.AppendUint64(le.AppendUint64(dst, memory), math.Float64bits(u.CPUSeconds))
}

// CutUsage takes an encoded Usage off the end of b, if b can hold one.
func CutUsage(b []byte) (before []byte, u Usage) {
	at := len(b) - usageNumbers
	if at < 0 {
		return b, Usage{}
	}
	memory := le.Uint64(b[at:])
	u = Usage{Memory: int64(memory &^ hasStderr), CPUSeconds: math.Float64frombits(le.Uint64(b[at+8:]))}
	if end := at - 4; memory&hasStderr != 0 && end >= 0 {
		at = max(0, end-int(le.Uint32(b[end:])))
		u.Stderr = string(b[at:end])
	}
	return b[:at:at], u
}
