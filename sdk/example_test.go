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
