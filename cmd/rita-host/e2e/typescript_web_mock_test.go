//go:build unix

package e2e

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"time"
)

// webMock is the server that the guest in testdata/typescript-web calls.
type webMock struct {
	origin string
	// reports gets each body that is posted to /report.
	reports chan string
	// payments gets each request to Stripe's API.
	payments chan payment
}

type payment struct{ authorization, idempotencyKey, form string }

func newWebMock(s *workdir) *webMock {
	m := &webMock{reports: make(chan string, 8), payments: make(chan payment, 8)}
	var seen sync.Map
	isFirst := func(r *http.Request) bool {
		_, again := seen.LoadOrStore(r.URL.Path, true)
		return !again
	}
	keys := goKeys(s)

	mux := http.NewServeMux()
	mux.HandleFunc("/echo", echoRequest)
	mux.HandleFunc("/report", func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		m.reports <- string(body)
	})
	mux.HandleFunc("/key/{name}", func(w http.ResponseWriter, r *http.Request) {
		_ = json.NewEncoder(w).Encode(keys[r.PathValue("name")])
	})
	mux.HandleFunc("/status/{code}", func(w http.ResponseWriter, r *http.Request) {
		code, _ := strconv.Atoi(r.PathValue("code"))
		w.Header().Set("Location", "/echo")
		w.WriteHeader(code)
	})
	mux.HandleFunc("/binary", func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["X-Reply"] = []string{"one", "two"}
		w.Header()["Set-Cookie"] = []string{"a=1", "b=2"}
		_, _ = io.WriteString(w, "\xef\xbb\xbf\x00\xff\xe2\x82é")
	})
	mux.HandleFunc("/cut", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
		_, _ = io.WriteString(w, "part")
	})
	mux.HandleFunc("/drop", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	mux.HandleFunc("/hang", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	// The guest cannot interrupt this request, so it must end after the guest's timer is due.
	mux.HandleFunc("/slow", func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-r.Context().Done():
		case <-time.After(200 * time.Millisecond):
		}
	})
	mux.HandleFunc("/flaky/", func(w http.ResponseWriter, r *http.Request) {
		if isFirst(r) {
			panic(http.ErrAbortHandler)
		}
		echoRequest(w, r)
	})
	mux.HandleFunc("POST /v1/payment_intents", func(w http.ResponseWriter, r *http.Request) {
		_ = r.ParseForm()
		m.payments <- payment{strings.Join(r.Header.Values("Authorization"), ", "), r.Header.Get("Idempotency-Key"), r.PostForm.Encode()}
		if isFirst(r) {
			http.Error(w, `{"error":{"type":"api_error"}}`, http.StatusInternalServerError)
			return
		}
		_, _ = io.WriteString(w, `{"id":"pi_1"}`)
	})
	server := httptest.NewServer(mux)
	s.Cleanup(server.Close)
	m.origin = server.URL
	return m
}

// echoRequest answers with the request. A multipart body is given by its parts, because its boundary is random.
func echoRequest(w http.ResponseWriter, r *http.Request) {
	echo := map[string]any{"Method": r.Method, "Query": r.URL.RawQuery, "Tags": strings.Join(r.Header.Values("X-Tag"), ", ")}
	if reader, err := r.MultipartReader(); err == nil {
		var parts []any
		part, err := reader.NextPart()
		for ; err == nil; part, err = reader.NextPart() {
			content, _ := io.ReadAll(part)
			parts = append(parts, part.Header, content)
		}
		echo["Parts"], echo["End"] = parts, err.Error()
	} else {
		echo["Type"] = r.Header.Get("Content-Type")
		echo["Body"], _ = io.ReadAll(r.Body)
	}
	_ = json.NewEncoder(w).Encode(echo)
}

// goKeys returns key pairs by kind. Each has its two formats, and the text "message" as each algorithm signs or encrypts it.
func goKeys(s *workdir) map[string]map[string][]byte {
	must := func(data []byte, err error) []byte {
		s.must(err)
		return data
	}
	message := []byte("message")
	digest := sha256.Sum256(message)
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	s.must(err)
	keys := map[string]map[string][]byte{"RSA": {
		"pkcs8":             must(x509.MarshalPKCS8PrivateKey(key)),
		"spki":              must(x509.MarshalPKIXPublicKey(key.Public())),
		"RSASSA-PKCS1-v1_5": must(key.Sign(rand.Reader, digest[:], crypto.SHA256)),
		"RSA-PSS":           must(key.Sign(rand.Reader, digest[:], &rsa.PSSOptions{SaltLength: sha256.Size, Hash: crypto.SHA256})),
		"RSA-OAEP":          must(rsa.EncryptOAEP(sha256.New(), rand.Reader, &key.PublicKey, message, nil)),
	}}
	for _, curve := range []elliptic.Curve{elliptic.P256(), elliptic.P384(), elliptic.P521()} {
		key, err := ecdsa.GenerateKey(curve, rand.Reader)
		s.must(err)
		r, proof, err := ecdsa.Sign(rand.Reader, key, digest[:])
		s.must(err)
		size := (curve.Params().BitSize + 7) / 8
		keys[curve.Params().Name] = map[string][]byte{
			"pkcs8": must(x509.MarshalPKCS8PrivateKey(key)),
			"spki":  must(x509.MarshalPKIXPublicKey(key.Public())),
			"ECDSA": append(r.FillBytes(make([]byte, size)), proof.FillBytes(make([]byte, size))...),
		}
	}
	return keys
}
