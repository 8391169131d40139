package main

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"sync"
	"time"

	"github.com/farmrun/farmrun/farm"
)

// readShared returns shared data, or with the name "!NAME" writes to it.
var readShared = farm.Func("readShared", func(ctx context.Context, name string) (string, error) {
	time.Sleep(2 * time.Millisecond)
	if name[0] == '!' {
		farm.Shared(ctx, name[1:])[0] = 0
	}
	return string(farm.Shared(ctx, name)), nil
})

// share shares each text in turn under one name.
func share(ctx context.Context, c *farm.Campaign, s settings) error {
	for _, text := range s.Texts {
		if err := c.Share(ctx, "text", []byte(text)); err != nil {
			return err
		}
		if err := show(readShared.Map(ctx, c, []string{"text", s.How})); err != nil {
			return err
		}
	}
	return nil
}

// reshare replaces data while tasks that were submitted before are still waiting to run.
func reshare(ctx context.Context, c *farm.Campaign, s settings) error {
	if err := c.Share(ctx, "text", []byte("old")); err != nil {
		return err
	}
	names := make([]string, s.N)
	for i := range names {
		names[i] = "text"
	}
	var early []string
	var earlyErr error
	var group sync.WaitGroup
	submitted := &observedContext{Context: ctx, waiting: make(chan struct{})}
	group.Go(func() { early, earlyErr = readShared.Map(submitted, c, names) })
	<-submitted.waiting
	err := errors.Join(c.Share(ctx, "text", []byte("new")), c.Share(ctx, "text", []byte("newest")))
	late, lateErr := readShared.Map(ctx, c, names[:2])
	group.Wait()
	return errors.Join(err, show(early, earlyErr), show(late, lateErr))
}

// observedContext tells when a call begins to wait on it.
type observedContext struct {
	context.Context
	once    sync.Once
	waiting chan struct{}
}

func (w *observedContext) Done() <-chan struct{} {
	w.once.Do(func() { close(w.waiting) })
	return w.Context.Done()
}

// bulk shares n bytes, and counts the members that see all of them.
func bulk(ctx context.Context, c *farm.Campaign, s settings) error {
	data := pattern(1, s.N)
	if err := c.Share(ctx, "bulk", data); err != nil {
		return err
	}
	sums, err := sumStep.Run(ctx, c, term{Shared: "bulk"})
	whole := 0
	for _, sum := range sums {
		if sum.Checksum == crc32.ChecksumIEEE(data) {
			whole++
		}
	}
	fmt.Println("whole on", whole)
	return err
}
