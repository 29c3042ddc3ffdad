// Package egress makes a guest's HTTP requests, under the operator's grants.
package egress

// Policy is what the operator granted.
type Policy struct {
	Rules       []Rule
	Attachments []Attachment
	// AllowPrivate lets names resolve to addresses that are not public.
	AllowPrivate bool
	// CA holds certificates in PEM, trusted beside the system's.
	CA []byte
}
