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

	"github.com/rita-host/rita-host/cmd/rita-host/internal/config"
	"github.com/rita-host/rita-host/cmd/rita-host/internal/logging"
)

// noPromptHeader marks a request whose refusal must not make the browser ask for a login.
const noPromptHeader = "Rita-No-Prompt"

// guard checks the Host header and the token of each request.
type guard struct {
	cfg      config.Admin
	log      *slog.Logger
	tokenErr logging.Once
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

// checkHost prevents DNS rebinding, in which a web page points its own name at this
// listener so that the browser lets it read the responses.
func (g *guard) checkHost(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !g.allowsHost(r.Host) {
			http.Error(w, "the name in the Host header is not allowed; add it to allow_hosts in [admin]", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// allowsHost ignores the port, which a tunnel or a container changes.
func (g *guard) allowsHost(header string) bool {
	name := strings.TrimSuffix(strings.ToLower((&url.URL{Host: header}).Hostname()), ".")
	if ip, err := netip.ParseAddr(name); err == nil && (ip.IsLoopback() || !g.cfg.Listen.Addr().IsLoopback()) {
		return true
	}
	return name == "localhost" || slices.Contains(g.cfg.AllowHosts, name)
}

func (g *guard) requireToken(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !g.isAuthorized(r) {
			if r.Header.Get(noPromptHeader) == "" {
				w.Header().Set("WWW-Authenticate", `Basic realm="rita-host", charset="UTF-8"`)
			}
			http.Error(w, "give the token of [admin] as a bearer token, or as the password of any user", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// isAuthorized reports whether the request has the token, or none is needed.
func (g *guard) isAuthorized(r *http.Request) bool {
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
	// The token is read for each request, so that a rotated file takes effect at once.
	token, err := g.cfg.Token.Reveal()
	if g.tokenErr.IsNew(err) {
		g.log.Error("the admin listener accepts no token until its own can be read", "error", err)
	}
	// Comparing digests hides the token's length too.
	want, got := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(given))
	return err == nil && subtle.ConstantTimeCompare(want[:], got[:]) == 1
}
