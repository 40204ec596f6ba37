package access

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"
)

// identity is what an ID token says of a person.
type identity struct {
	subject string
	email   string // only if the issuer verified it
	label   string // a name that the person may have chosen, so it decides nothing
	groups  []string
}

func identityOf(token *oidc.IDToken, groupsClaim string) (identity, error) {
	var claims map[string]json.RawMessage
	if err := token.Claims(&claims); err != nil {
		return identity{}, fmt.Errorf("read claims: %w", err)
	}
	// Issuers differ in the types that they use, and a claim of an unexpected type grants nothing.
	text := func(claim string) (value string) {
		_ = json.Unmarshal(claims[claim], &value)
		return value
	}
	who := identity{subject: token.Subject, label: cmp.Or(text("preferred_username"), text("email"))}
	if string(claims["email_verified"]) == "true" || text("email_verified") == "true" {
		who.email = text("email")
	}
	if json.Unmarshal(claims[groupsClaim], &who.groups) != nil {
		who.groups = []string{text(groupsClaim)}
	}
	return who, nil
}

// name is how the history will know the person.
func (i identity) name() string {
	return cmp.Or(i.email, strings.TrimSpace(fmt.Sprintf("%.100s (sub:%s)", i.label, i.subject)))
}

func (i identity) isAmong(members []string) bool {
	return slices.ContainsFunc(members, func(member string) bool {
		member = strings.TrimSpace(member)
		if group, ok := strings.CutPrefix(member, "group:"); ok {
			return slices.Contains(i.groups, group)
		}
		if subject, ok := strings.CutPrefix(member, "sub:"); ok {
			return subject == i.subject
		}
		// Equal lengths keep Unicode's folding from matching, say, the Kelvin sign to "k".
		return member == "*" || len(member) == len(i.email) && strings.EqualFold(member, i.email)
	})
}

func checkMembers(members []string) error {
	for _, member := range members {
		member = strings.TrimSpace(member)
		kind, name, _ := strings.Cut(member, ":")
		named := name != "" && (kind == "group" || kind == "sub")
		if !named && member != "*" && strings.Index(member, "@") < 1 {
			return fmt.Errorf("%q names nobody: give an email address, group:NAME, sub:ID or *", member)
		}
	}
	return nil
}
