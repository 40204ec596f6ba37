package expr

import (
	"crypto/hmac"
	"crypto/sha1" //nolint:gosec // Some providers sign with it.
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"hash"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// signingFunctions declares hex(bytes), and sha256(data) and hmac_sha256(key, data) with their kin.
func signingFunctions() []cel.EnvOption {
	options := []cel.EnvOption{cel.Function("hex", cel.Overload("hex_bytes", []*cel.Type{cel.BytesType}, cel.StringType,
		cel.UnaryBinding(func(data ref.Val) ref.Val { return types.String(hex.EncodeToString(data.(types.Bytes))) })))}
	for name, newHash := range map[string]func() hash.Hash{"sha1": sha1.New, "sha256": sha256.New, "sha512": sha512.New} {
		options = append(options,
			cel.Function(name, cel.Overload(name, []*cel.Type{cel.DynType}, cel.BytesType,
				cel.UnaryBinding(func(data ref.Val) ref.Val { return digest(newHash(), data) }))),
			cel.Function("hmac_"+name, cel.Overload("hmac_"+name, []*cel.Type{cel.DynType, cel.DynType}, cel.BytesType,
				cel.BinaryBinding(func(key, data ref.Val) ref.Val {
					secret, ok := key.ConvertToType(types.BytesType).(types.Bytes)
					if !ok {
						return types.NewErr("a key must be a string or bytes")
					}
					return digest(hmac.New(newHash, secret), data)
				}))))
	}
	return options
}

func digest(h hash.Hash, value ref.Val) ref.Val {
	data, ok := value.ConvertToType(types.BytesType).(types.Bytes)
	if !ok {
		return types.NewErr("only a string or bytes can be hashed")
	}
	h.Write(data)
	return types.Bytes(h.Sum(nil))
}
