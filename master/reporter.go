package master

import "github.com/farmrun/farmrun/internal/event"

// A reporter passes events to the listener from a goroutine of its own, since a terminal or a
// pipe may block and the loop must not. Any goroutine may call it. It drops what the listener is
// too slow for.
type reporter struct {
	notices    chan string
	latest     chan event.Progress
	quit, done chan struct{}
}

func startReporter(listener event.Listener) *reporter {
	r := &reporter{make(chan string, 1024), make(chan event.Progress, 1), make(chan struct{}), make(chan struct{})}
	go func() {
		defer close(r.done)
		for {
			select {
			case text := <-r.notices:
				listener.Notice(text)
			case p := <-r.latest:
				listener.Progress(p)
			case <-r.quit:
				for len(r.notices) > 0 {
					listener.Notice(<-r.notices)
				}
				return
			}
		}
	}()
	return r
}

// close waits until the listener has taken the last notices.
func (r *reporter) close() {
	close(r.quit)
	<-r.done
}

func (r *reporter) notice(text string) {
	select {
	case r.notices <- text:
	default:
	}
}

func (r *reporter) progress(p event.Progress) {
	select {
	case r.latest <- p:
	default:
	}
}
