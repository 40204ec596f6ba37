package expr

import (
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/ext"
)

// Vars is a set of variables.
type Vars uint

// The variables. File stands for the function file(), whose value can change as a variable's does.
const (
	Key Vars = 1 << iota
	Subject
	IdempotencyKey
	CancelKey
	Payload
	Ref
	Result
	Status
	Headers
	Body
	Text
	Now
	Request
	File

	ReservationVars = Key | Subject | IdempotencyKey | CancelKey | Payload | Ref | Result
	AnswerVars      = Status | Headers | Body | Text
	SigningVars     = Now | Request
)

var variables = map[string]struct {
	bit  Vars
	kind *cel.Type
}{
	"key":             {Key, cel.StringType},
	"subject":         {Subject, cel.StringType},
	"idempotency_key": {IdempotencyKey, cel.StringType},
	"cancel_key":      {CancelKey, cel.StringType},
	"payload":         {Payload, cel.DynType},
	"ref":             {Ref, cel.StringType},
	"result":          {Result, cel.DynType},
	"status":          {Status, cel.IntType},
	"headers":         {Headers, cel.MapType(cel.StringType, cel.StringType)},
	"body":            {Body, cel.DynType},
	"text":            {Text, cel.StringType},
	"now":             {Now, cel.TimestampType},
	"request":         {Request, cel.MapType(cel.StringType, cel.StringType)},
}

var language = sync.OnceValues(func() (*cel.Env, error) {
	options := append(signingFunctions(),
		cel.OptionalTypes(), ext.Strings(), ext.Encoders(), ext.Regex(),
		cel.CrossTypeNumericComparisons(true), cel.EnableErrorOnBadPresenceTest(true),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
		cel.Variable("env", cel.MapType(cel.StringType, cel.StringType)))
	for name, variable := range variables {
		options = append(options, cel.Variable(name, variable.kind))
	}
	return cel.NewEnv(options...)
})

func whereKnown(variable Vars) string {
	switch {
	case variable&AnswerVars != 0:
		return "it is part of an answer; the reservation's data is payload, and a signature reads request.body"
	case variable&SigningVars != 0:
		return "it is only for headers and auth.query, because a repeated request must stay the same"
	case variable == CancelKey:
		return "it is only for cancel"
	default:
		return "it is not known yet at this point"
	}
}
