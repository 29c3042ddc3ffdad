package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/config"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/logging"
)

// guard decides who is let in.
type guard struct {
	cfg config.Admin
	log *slog.Logger

	mu      sync.Mutex
	trouble logging.Once
}

func newGuard(cfg config.Admin, log *slog.Logger) (*guard, error) {
	if !cfg.Listen.Addr().IsLoopback() && !cfg.Token.IsSet() {
		return nil, fmt.Errorf("%s is not on loopback; set token", cfg.Listen)
	}
	if _, err := cfg.Token.Reveal(); err != nil {
		return nil, fmt.Errorf("token: %w", err)
	}
	return &guard{cfg: cfg, log: log}, nil
}

// checkHost keeps out a web page whose own name was pointed at this listener,
// which a browser would then let it read.
func (g *guard) checkHost(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !g.knowsHost(r.Host) {
			http.Error(w, "this listener does not go by the name in the Host header; add it to allow_hosts in [admin]", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// knowsHost ignores the port, which a tunnel or a container changes.
func (g *guard) knowsHost(header string) bool {
	name := strings.TrimSuffix(strings.ToLower((&url.URL{Host: header}).Hostname()), ".")
	if ip, err := netip.ParseAddr(name); err == nil && (ip.IsLoopback() || !g.cfg.Listen.Addr().IsLoopback()) {
		return true
	}
	return name == "localhost" || slices.Contains(g.cfg.AllowHosts, name)
}

func (g *guard) requireToken(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !g.trusts(r) {
			w.Header().Set("WWW-Authenticate", `Basic realm="rita-host", charset="UTF-8"`)
			http.Error(w, "give the token of [admin] as a bearer token, or as the password of any user", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// trusts says whether the request has the token, or none is needed.
func (g *guard) trusts(r *http.Request) bool {
	if !g.cfg.Token.IsSet() {
		return true
	}
	_, given, _ := r.BasicAuth()
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		given = strings.TrimSpace(token)
	}
	if given == "" {
		return false
	}
	token, ok := g.token()
	// Digests, so that the time tells nothing of the length either.
	want, got := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(given))
	return ok && subtle.ConstantTimeCompare(want[:], got[:]) == 1
}

// token is read for each request, so that a rotated file counts at once.
func (g *guard) token() (_ string, ok bool) {
	token, err := g.cfg.Token.Reveal()
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.trouble.IsNew(err) {
		g.log.Error("the admin listener accepts no token until its own can be read", "error", err)
	}
	return token, err == nil
}
