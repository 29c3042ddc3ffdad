// Package skipped has no tests. Its test binary announces those of the command that
// this machine skips for want of a program, which go test shows only with -v.
package skipped
