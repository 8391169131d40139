package clock

// Closed reports, without waiting, whether a channel that is only ever closed has been.
func Closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
