package admin

import (
	"embed"
	"encoding/json"
	"log"
	"net/http"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

//go:embed page
var page embed.FS

// pageFiles states each content type, as the system's MIME table may be wrong.
var pageFiles = []struct{ route, file, contentType string }{
	{"/{$}", "page/index.html", "text/html; charset=utf-8"},
	{"/page/style.css", "page/style.css", "text/css; charset=utf-8"},
	{"/page/main.js", "page/main.js", javaScript},
	{"/page/card.js", "page/card.js", javaScript},
	{"/page/attention.js", "page/attention.js", javaScript},
	{"/page/failures.js", "page/failures.js", javaScript},
	{"/page/list.js", "page/list.js", javaScript},
	{"/page/rate.js", "page/rate.js", javaScript},
	{"/page/request.js", "page/request.js", javaScript},
	{"/page/plot.js", "page/plot.js", javaScript},
	{"/page/text.js", "page/text.js", javaScript},
	{"/page/icon.svg", "page/icon.svg", "image/svg+xml"},
}

const (
	javaScript = "text/javascript; charset=utf-8"
	// With Trusted Types and no policy, the browser refuses to parse any string
	// as HTML.
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)

func routes(g *guard, monitor *Monitor, errorLog *log.Logger) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", probe(g, monitor, func(h Health) bool { return h.Live }))
	mux.Handle("GET /readyz", probe(g, monitor, func(h Health) bool { return h.Ready }))

	private := func(route string, handler http.HandlerFunc) { mux.Handle("GET "+route, g.requireToken(handler)) }
	registry := prometheus.NewRegistry()
	registry.MustRegister(monitor, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	private("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorLog: errorLog, ErrorHandling: promhttp.ContinueOnError}).ServeHTTP)
	private("/page/report.json", func(w http.ResponseWriter, r *http.Request) {
		// The page names the reactors whose failures it shows.
		open, isBrief := r.URL.Query()["open"]
		writeJSON(w, http.StatusOK, monitor.report(func(reactor string) bool { return !isBrief || slices.Contains(open, reactor) }))
	})
	private("/page/letters.json", monitor.serveDeadLetters)
	for _, f := range pageFiles {
		private(f.route, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", f.contentType)
			http.ServeFileFS(w, r, page, f.file)
		})
	}
	return withSecurityHeaders(g.checkHost(mux))
}

// probe answers anyone, but includes names and reasons only if the request has the token.
func probe(g *guard, monitor *Monitor, passes func(Health) bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		health, code := monitor.snapshot().health, http.StatusOK
		if !passes(health) {
			code = http.StatusServiceUnavailable
		}
		if !g.isAuthorized(r) {
			health = health.redacted()
		}
		writeJSON(w, code, health)
	}
}

func writeJSON[T Health | Report | deadLetterPage](w http.ResponseWriter, code int, value T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(value) // It fails only when the client has gone.
}

func withSecurityHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Cache-Control", "no-store")
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("X-Content-Type-Options", "nosniff")
		next.ServeHTTP(w, r)
	})
}
