package scheduler

// A fifo is a queue. The zero fifo is empty.
type fifo[T any] struct {
	items []T
	head  int
}

func (q *fifo[T]) len() int { return len(q.items) - q.head }

// all returns the items, the oldest first.
func (q *fifo[T]) all() []T { return q.items[q.head:] }

func (q *fifo[T]) push(item T) {
	if q.head > 0 && q.head >= q.len() {
		q.items, q.head = append(q.items[:0], q.all()...), 0
	}
	q.items = append(q.items, item)
}

func (q *fifo[T]) pop() T {
	q.head++
	return q.items[q.head-1]
}

// A slotQueue holds each slot at most once. A slot is not taken out
// when its reason for standing there lapses: whoever serves the queue looks again.
type slotQueue struct {
	fifo[int]
	member []bool
}

func (l *slotQueue) join(slot int) {
	if !l.member[slot] {
		l.member[slot] = true
		l.push(slot)
	}
}

func (l *slotQueue) first() int { return l.all()[0] }

func (l *slotQueue) leave() int {
	slot := l.pop()
	l.member[slot] = false
	return slot
}
