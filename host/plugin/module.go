package plugin

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"runtime"
	"sync"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/internal/compile"
	"github.com/rita-host/rita-host/internal/diskcache"
	"github.com/rita-host/rita-host/internal/meter"
)

// modules holds the compilations that plugins of this process are using.
var modules = struct {
	sync.Mutex
	byKey map[moduleKey]*module
}{byKey: map[moduleKey]*module{}}

type moduleKey struct{ digest, cacheDir string }

// module is a checked compilation, shared by the plugins loaded from its bytes.
type module struct {
	key   moduleKey
	users int           // guarded by modules
	lock  chan struct{} // guards the fields below; a channel, so that waiting can be canceled

	cache         wazero.CompilationCache
	runtime       wazero.Runtime // nil until compiled
	code          wazero.CompiledModule
	initialMemory int64
	// refusal is the error of a compiler process that the module itself has caused.
	refusal error
}

// acquireModule returns the compilation of wasm, which must be released.
func acquireModule(ctx context.Context, wasm []byte, cfg Config) (*module, error) {
	sum := sha256.Sum256(wasm)
	key := moduleKey{hex.EncodeToString(sum[:]), cfg.CacheDir}

	modules.Lock()
	m := modules.byKey[key]
	if m == nil {
		m = &module{key: key, lock: make(chan struct{}, 1)}
		modules.byKey[key] = m
	}
	m.users++
	modules.Unlock()

	if err := m.prepare(ctx, wasm, cfg); err != nil {
		return nil, errors.Join(err, m.release())
	}
	return m, nil
}

func (m *module) release() error {
	modules.Lock()
	m.users--
	last := m.users == 0
	if last {
		delete(modules.byKey, m.key)
	}
	modules.Unlock()
	if !last {
		return nil
	}
	return m.discard()
}

// prepare compiles the module unless another load has. Only a refusal is shared with the
// loads that wait, as any other failure may be due to this load's context.
func (m *module) prepare(ctx context.Context, wasm []byte, cfg Config) error {
	select {
	case m.lock <- struct{}{}:
		defer func() { <-m.lock }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if m.runtime != nil || m.refusal != nil {
		return m.refusal
	}
	metered, err := meter.Rewrite(wasm)
	if err != nil {
		return err
	}
	if err := m.compile(ctx, metered, cfg); err != nil {
		if stopped, ok := errors.AsType[*compile.Error](err); ok && !stopped.Transient {
			m.refusal = err
		}
		return err
	}
	if err := m.link(ctx); err != nil {
		return errors.Join(err, m.discard())
	}
	m.initialMemory = int64(m.code.ExportedMemories()[abi.ExportMemory].Min()) * pageSize
	return nil
}

// compile uses the disk cache if there is one. A cache error is logged and does not fail
// the load.
func (m *module) compile(ctx context.Context, metered []byte, cfg Config) error {
	compile.WarmUp()
	var cacheErr error
	job := compile.Job{Wasm: metered, Logger: cfg.Logger, CacheFailed: func(err error) { cacheErr = err }}
	if cfg.CacheDir != "" {
		err := m.compileCached(ctx, job, cfg.CacheDir)
		if _, stopped := errors.AsType[*compile.Error](err); stopped {
			return err
		}
		cacheErr = errors.Join(cacheErr, err)
	}
	if m.runtime == nil {
		if err := ctx.Err(); err != nil {
			return err
		}
		job.Cache = wazero.NewCompilationCache()
		if err := m.compileJob(ctx, job); err != nil {
			return err
		}
	}
	if cacheErr != nil {
		cfg.Logger.Warn("cannot use the compile cache, so loading is slower; make its directory writable",
			"dir", cfg.CacheDir, "error", cacheErr)
	}
	return nil
}

func (m *module) compileCached(ctx context.Context, job compile.Job, dir string) error {
	entry, err := diskcache.Open(dir, fmt.Sprint(m.key.digest, "-", meter.Version))
	if err != nil {
		return err
	}
	if entry.Corrupt {
		job.Logger.Warn("rebuilding a damaged entry of the compile cache", "dir", entry.Dir)
	}
	if job.Cache, err = wazero.NewCompilationCacheWithDir(entry.Dir); err != nil {
		return err
	}
	job.Cached = entry.HasCode()
	if err := m.compileJob(ctx, job); err != nil {
		return errors.Join(err, entry.Remove())
	}
	return entry.Commit()
}

func (m *module) compileJob(ctx context.Context, job compile.Job) (err error) {
	m.cache = job.Cache
	if compile.Delegate != nil {
		err = compile.Delegate(ctx, job)
	}
	if err == nil {
		m.runtime = wazero.NewRuntimeWithConfig(ctx, compile.RuntimeConfig(job.Cache))
		// With a single worker wazero would ignore the end of ctx.
		workers := max(2, runtime.GOMAXPROCS(0))
		m.code, err = m.runtime.CompileModule(experimental.WithCompilationWorkers(ctx, workers), job.Wasm)
	}
	switch _, stopped := errors.AsType[*compile.Error](err); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		err = ctx.Err()
	case !stopped:
		err = fmt.Errorf("invalid Wasm module: %s; build or copy it again", printable(err.Error(), maxReasonSize))
	}
	return errors.Join(err, m.discard())
}

func (m *module) link(ctx context.Context) error {
	available, err := hostFunctions()
	if err != nil {
		return err
	}
	if err := checkContract(m.code, available); err != nil {
		return err
	}
	return available.link(ctx, m.runtime, m.code)
}

func (m *module) discard() (err error) {
	ctx := context.Background()
	if m.runtime != nil {
		err = m.runtime.Close(ctx)
	}
	if m.cache != nil {
		err = errors.Join(err, m.cache.Close(ctx))
	}
	m.cache, m.runtime, m.code = nil, nil, nil
	return err
}
