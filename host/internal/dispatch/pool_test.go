package dispatch

import (
	"sync"
	"testing"

	"github.com/rita-host/rita-host/internal/natstest"
)

func TestSlowJobsAfterQuickOnesGetEveryWorker(t *testing.T) {
	const limit = 8
	p := newPool(limit, func(job func()) { job() })
	var quick sync.WaitGroup
	for range 10_000 {
		quick.Add(1)
		p.submit(quick.Done)
	}
	quick.Wait()

	started, release := make(chan struct{}), make(chan struct{})
	for range limit {
		p.submit(func() {
			started <- struct{}{}
			<-release
		})
	}
	for range limit {
		natstest.Receive(t, started)
	}
	close(release)
	p.close()
}
