package call

import (
	"errors"
	"fmt"
	"net/http"
)

// Code is the machine-readable cause of an Error. A file transfer, which has no
// result, also gives the statuses Denied, PendingApproval and RateLimited as codes.
type Code string

// The causes of an Error.
const (
	BadRequest      Code = "badRequest"
	Unauthenticated Code = "unauthenticated"
	Forbidden       Code = "forbidden"
	UnknownTool     Code = "unknownTool"
	NotActive       Code = "notActive"
	NotRunnable     Code = "notRunnable"
	TooLarge        Code = "tooLarge"
	OverBudget      Code = "overBudget"
	ProviderFailed  Code = "providerFailed"
	Unavailable     Code = "unavailable"
	Internal        Code = "internal"

	// These two are about a request's route, not its tool.
	NotFound         Code = "notFound"
	MethodNotAllowed Code = "methodNotAllowed"
)

// Error is a request that was refused or could not be served.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// MayHaveRun is false when the tool certainly did not run, so that the call can be sent again.
	MayHaveRun bool `json:"mayHaveRun"`
	// Stale is a runner's word to a gateway that they hold different versions
	// of the tool. It passes once the one that is behind has loaded its files.
	Stale bool `json:"stale,omitempty"`
}

// ErrorBody is an Error as an HTTP reply.
type ErrorBody struct {
	Error *Error `json:"error"`
}

// Errorf returns an Error with a formatted message.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// AsError returns the Error in err's chain. Any other error is Internal, and proves nothing about the call.
func AsError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{Code: Internal, Message: err.Error(), MayHaveRun: true}
}

func (e *Error) Error() string { return e.Message }

// HTTPStatus is the status with which the error is served.
func (e *Error) HTTPStatus() int {
	switch e.Code {
	case BadRequest:
		return http.StatusBadRequest
	case Unauthenticated:
		return http.StatusUnauthorized
	case Forbidden, NotActive, Code(Denied):
		return http.StatusForbidden
	case Code(PendingApproval):
		return http.StatusConflict
	case Code(RateLimited):
		return http.StatusTooManyRequests
	case UnknownTool, NotFound:
		return http.StatusNotFound
	case MethodNotAllowed:
		return http.StatusMethodNotAllowed
	case TooLarge:
		return http.StatusRequestEntityTooLarge
	case NotRunnable, OverBudget:
		return http.StatusUnprocessableEntity
	case ProviderFailed:
		return http.StatusBadGateway
	case Unavailable:
		return http.StatusServiceUnavailable
	default:
		return http.StatusInternalServerError
	}
}

// Outcome names how something ended, from a small set of words: its error's code, or else its status.
func Outcome(status Status, err error) string {
	if err != nil {
		return string(AsError(err).Code)
	}
	return string(status)
}
