package httpapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
)

// Error is a failure whose message is meant for the caller.
type Error struct {
	Status  int
	Message string
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an *Error. Say what is wrong and what to do.
func Errorf(status int, format string, args ...any) error {
	return &Error{Status: status, Message: fmt.Sprintf(format, args...)}
}

// Handler answers a request. If it returns an error it must have written nothing.
type Handler func(http.ResponseWriter, *http.Request) error

// JSON writes value with status 200.
func JSON[T any](w http.ResponseWriter, value T) error {
	return WriteJSON(w, http.StatusOK, value)
}

// WriteJSON writes value with any status.
func WriteJSON[T any](w http.ResponseWriter, status int, value T) error {
	body, err := json.Marshal(value)
	if err != nil {
		return fmt.Errorf("encode the answer: %w", err)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n')) // the caller has gone
	return nil
}

// WriteError answers with {"error": message}. An error that is not an *Error
// may hold details of our own, so the caller is only told to look at the log.
func WriteError(w http.ResponseWriter, err error) {
	failure := &Error{Status: http.StatusInternalServerError, Message: "internal error: the service's log has the cause"}
	errors.As(err, &failure)
	if failure.Status == http.StatusServiceUnavailable || failure.Status == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "1")
	}
	_ = WriteJSON(w, failure.Status, map[string]string{"error": failure.Message})
}

// Redirect sends the caller to an address, which stays relative if it is, so that a proxy may serve the site under any prefix.
func Redirect(w http.ResponseWriter, address string) error {
	w.Header().Set("Location", address)
	w.WriteHeader(http.StatusSeeOther)
	return nil
}
