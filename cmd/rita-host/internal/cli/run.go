package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/admin"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/broker"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/config"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/events"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/supervisor"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/tracing"
)

// defaultDrainTimeout leaves time to exit within the 30 seconds that
// Kubernetes gives.
const defaultDrainTimeout = 25 * time.Second

type runFlags struct {
	publish      string
	drainTimeout time.Duration
}

func (a *app) runCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run [FILE]",
		Short: "Run the reactors of a host.toml",
		Long: `Run starts the reactors of FILE (default host.toml), and follows changes to that
file, to those it includes, to modules and to their sources. SIGHUP makes it read
them all again.

SIGINT or SIGTERM lets the handlers in flight finish, then exits with 0. A second
signal stops at once.`,
		Example: "  rita-host run host.toml\n  rita-host run host.toml --publish testdata/sample-events.jsonl",
	}
	cmd.Flags().StringVar(&flags.publish, "publish", "", "append the events of `FILE` once the reactors have started")
	cmd.Flags().DurationVar(&flags.drainTimeout, "drain-timeout", defaultDrainTimeout, "how long handlers may finish after a signal")
	return withConfigArg(cmd, func(cmd *cobra.Command, path string) error {
		if flags.drainTimeout <= 0 {
			return errors.New("--drain-timeout must be positive, such as 25s")
		}
		return a.run(a.untilSignal(cmd.Context()), path, flags)
	})
}

func (a *app) run(ctx context.Context, path string, flags runFlags) (err error) {
	defer reserveGCHeadroom()()
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)

	file, err := config.Load(path)
	if err == nil {
		err = file.StartErr()
	}
	if err != nil {
		return err
	}
	// The listener opens first and closes last, so that probes see start and drain.
	disk := broker.NewDisk()
	monitor := admin.NewMonitor(buildVersion().Version, disk.Err)
	shared := supervisor.Config{Log: a.log, CacheDir: a.cacheDir(), Hold: disk.Hold, HoldBatch: disk.HoldBatch}
	if file.Admin.Enabled() {
		listener, err := admin.Listen(file.Admin, monitor, a.log)
		if err != nil {
			return err
		}
		defer listener.Close()
		a.log.Info("admin listener started", "url", listener.URL())
		shared.Monitor = monitor
	}
	conn, err := broker.Serve(ctx, file.NATS, disk, a.log)
	if err != nil {
		return unlessInterrupted(err)
	}
	defer func() { err = errors.Join(unlessInterrupted(err), conn.Close()) }()

	var input *events.Input
	if flags.publish != "" {
		publisher, err := a.newPublisher(ctx, conn, file, publishFlags{})
		if err != nil {
			return fmt.Errorf("--publish: %w", err)
		}
		if input, err = publisher.Open(ctx, flags.publish); err != nil {
			return err
		}
		defer input.Close()
	}

	tracer, err := tracing.FromEnvironment(ctx, buildVersion().Version, a.log)
	if err != nil {
		return err
	}
	defer a.flushSpans(tracer)
	shared.JetStream, shared.Tracer = conn.JetStream(), tracer
	reactors := supervisor.New(shared)
	reloader := supervisor.Reloader{Supervisor: reactors, Open: conn.OpenStore, Retry: disk.Recovered(), Log: a.log}
	if err := reloader.Start(ctx, file); err != nil {
		return err
	}
	monitor.Attach(conn.JetStream().Conn(), reactors.States, reloader.Status)
	started := reactors.Started()

	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return a.afterStart(ctx, started, input) })
	go a.logBudgetWaits(ctx)
	reloader.Run(ctx, hangups)
	monitor.Drain()
	a.drain(reactors, flags.drainTimeout)
	return tasks.Wait()
}

// unlessInterrupted returns nil for an interruption, so that a signal during startup is a clean exit.
func unlessInterrupted(err error) error {
	if errors.Is(err, errInterrupted) || errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// afterStart logs that the host is ready, and then appends the events of --publish.
func (a *app) afterStart(ctx context.Context, started <-chan supervisor.StartCounts, input *events.Input) error {
	var counts supervisor.StartCounts
	select {
	case counts = <-started:
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if counts.Failed > 0 {
		a.log.Warn("ready, but not every reactor runs; a failed reactor starts once it is fixed", "running", counts.Running, "failed", counts.Failed)
	} else {
		a.log.Info("ready; Ctrl-C stops the host", "running", counts.Running)
	}
	if input == nil {
		return nil
	}
	result, err := input.Append(ctx)
	if err == nil || ctx.Err() != nil {
		a.log.Info("events appended", "stored", result.Stored, "duplicates", result.Duplicates)
	}
	return err
}

func (a *app) drain(reactors *supervisor.Supervisor, limit time.Duration) {
	a.log.Info("draining; a second signal stops at once", "up_to", limit)
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	if reactors.Stop(ctx) != nil {
		a.log.Warn("the drain ran out of time; events of cancelled handlers will be delivered again")
		return
	}
	a.log.Info("drained")
}

func (a *app) flushSpans(tracer *tracing.Tracer) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if err := tracer.Close(ctx); err != nil {
		a.log.Warn("the last spans were not exported", "error", err)
	}
}
