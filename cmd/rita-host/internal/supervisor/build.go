package supervisor

import (
	"context"
	"log/slog"
	"time"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/config"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/toolchain"
)

// builder keeps a reactor's module file up to date with its source.
type builder struct {
	target toolchain.Target
	forced bool  // a build is due even if the source is unchanged
	err    error // of the last build
}

// isDue reports whether a build is due. With retry, one that failed is due again.
func (b *builder) isDue(ctx context.Context, r config.Reactor, retry bool) bool {
	b.forced = b.forced || retry && b.err != nil
	if b.target.Source != r.Source || b.target.Module != r.Module {
		// A module that was built from another source is stale whatever its age.
		replaced := b.target.Source != "" && b.target.Module == r.Module
		*b = builder{target: toolchain.Target{Source: r.Source, Module: r.Module}, forced: replaced}
	}
	return r.Source != "" && (b.forced || b.target.Stale(ctx))
}

func (b *builder) build(ctx context.Context, cacheDir string, log *slog.Logger) {
	log.Info("building the module from source", "source", b.target.Source)
	start := time.Now()
	b.err, b.forced = b.target.Build(ctx, toolchain.Options{CacheDir: cacheDir, Log: log}), false
	switch {
	case b.err == nil:
		log.Info("module built", "module", b.target.Module, "took", time.Since(start).Round(time.Millisecond))
	case ctx.Err() == nil:
		log.Error("build failed; the module stays as it was", "error", b.err)
	}
}
