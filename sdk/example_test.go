package sdk_test

import (
	"errors"
	"fmt"
	"time"

	"github.com/rita-host/rita-host/sdk"
)

func ExampleRetryAfter() {
	errBusy := errors.New("the mail service is busy")
	err := sdk.RetryAfter(errBusy, 30*time.Second)
	fmt.Println(err, errors.Is(err, errBusy))
	// Output: the mail service is busy true
}

func ExampleResponse_Err() {
	for _, status := range []int{204, 422, 429} {
		err := (&sdk.Response{Status: status}).Err()
		fmt.Println(errors.Is(err, sdk.ErrUnprocessable), err)
	}
	// Output:
	// false <nil>
	// true the server answered with HTTP status 422
	// false the server answered with HTTP status 429
}
