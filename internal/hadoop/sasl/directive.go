package sasl

import (
	"cmp"
	"errors"
	"strings"
)

var errMalformed = errors.New("malformed DIGEST-MD5 message")

// directives are the name=value pairs of a message.
type directives []struct{ name, value string }

// get returns the first value of that name, or nothing.
func (d directives) get(name string) string {
	for _, pair := range d {
		if strings.EqualFold(pair.name, name) {
			return pair.value
		}
	}
	return ""
}

func (d directives) qop() QOP { return cmp.Or(QOP(d.get("qop")), Auth) }

func parse(message []byte) (directives, error) {
	var d directives
	rest := string(message)
	for {
		if rest = strings.TrimLeft(rest, ", \t\r\n"); rest == "" {
			return d, nil
		}
		name, value, ok := strings.Cut(rest, "=")
		if !ok {
			return nil, errMalformed
		}
		if quoted, ok := strings.CutPrefix(value, `"`); !ok {
			value, rest, _ = strings.Cut(value, ",")
		} else if value, rest, ok = unquote(quoted); !ok {
			return nil, errMalformed
		}
		d = append(d, struct{ name, value string }{strings.TrimSpace(name), value})
	}
}

// unquote reads up to the closing quote.
func unquote(s string) (value, rest string, ok bool) {
	var b strings.Builder
	for i := 0; i < len(s); i++ {
		if s[i] == '"' {
			return b.String(), s[i+1:], true
		}
		if s[i] == '\\' && i+1 < len(s) {
			i++
		}
		b.WriteByte(s[i])
	}
	return "", "", false
}

func quote(s string) string {
	return `"` + strings.ReplaceAll(strings.ReplaceAll(s, `\`, `\\`), `"`, `\"`) + `"`
}

func list(value string) []string { return strings.Fields(strings.ReplaceAll(value, ",", " ")) }
