package abi

// Request is the request of [ImportHTTP].
type Request struct {
	// Method is GET when empty.
	Method string
	URL    string
	Header []Pair
	Body   []byte
}

// Response is the reply of [ImportHTTP]. Header names are in canonical form.
type Response struct {
	Status int
	Header []Pair
	Body   []byte
}

// The tags of request and response frames.
const (
	tagHTTPMethod = 1
	tagHTTPURL    = 2
	tagHTTPHeader = 3
	tagHTTPBody   = 4
	tagHTTPStatus = 5
)

func appendHeaderAndBody(frame []byte, header []Pair, body []byte) []byte {
	for _, pair := range header {
		frame = appendPair(frame, tagHTTPHeader, pair.Key, pair.Value)
	}
	return appendField(frame, tagHTTPBody, body)
}

// AppendFrame appends the request's frame to frame.
func (r *Request) AppendFrame(frame []byte) []byte {
	frame = appendField(frame, tagHTTPMethod, r.Method)
	frame = appendField(frame, tagHTTPURL, r.URL)
	return appendHeaderAndBody(frame, r.Header, r.Body)
}

// ParseFrame fills an empty request from a frame. Body points into frame.
func (r *Request) ParseFrame(frame []byte) error {
	f := fields{frame: frame}
	for f.next() {
		switch f.tag {
		case tagHTTPMethod:
			r.Method = f.text()
		case tagHTTPURL:
			r.URL = f.text()
		case tagHTTPHeader:
			key, value := f.pair()
			r.Header = append(r.Header, Pair{key, value})
		case tagHTTPBody:
			r.Body = f.bytes()
		}
	}
	return f.err
}

// AppendFrame appends the response's frame to frame.
func (r *Response) AppendFrame(frame []byte) []byte {
	return appendHeaderAndBody(appendNumber(frame, tagHTTPStatus, uint64(r.Status)), r.Header, r.Body)
}

// ParseFrame fills an empty response from a frame. Body points into frame.
func (r *Response) ParseFrame(frame []byte) error {
	f := fields{frame: frame}
	for f.next() {
		switch f.tag {
		case tagHTTPStatus:
			r.Status = int(f.number())
		case tagHTTPHeader:
			key, value := f.pair()
			r.Header = append(r.Header, Pair{key, value})
		case tagHTTPBody:
			r.Body = f.bytes()
		}
	}
	return f.err
}
