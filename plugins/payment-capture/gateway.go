package main

import "errors"

var (
	errBusy     = errors.New("the payment gateway is busy")
	errDeclined = errors.New("the card was declined")
)

// charge simulates a payment gateway in test mode, where the card's token picks
// the answer.
func charge(card string, attempt int) error {
	switch {
	case card == "tok_declined":
		return errDeclined
	case card == "tok_busy_once" && attempt == 1:
		return errBusy
	}
	return nil
}
