package plain

import (
	"os/exec"
	"testing"
)

func TestControlsAreShown(t *testing.T) {
	for _, c := range []struct{ in, line, text string }{
		{"café 日本 \ufffd '\\", "café 日本 \ufffd '\\", "café 日本 \ufffd '\\"},
		{"a\tb\r\n", `a\tb\r\n`, "a\tb\\r\n"},
		{"\x1b]0;x\a\x00\x7f", `\x1b]0;x\a\x00\x7f`, `\x1b]0;x\a\x00\x7f`},
		{"\u009b\x9b\xe6\x97\u202e", `\u009b\x9b\xe6\x97\u202e`, `\u009b\x9b\xe6\x97\u202e`},
	} {
		if line, text := Line(c.in), Text(c.in); line != c.line || text != c.text {
			t.Errorf("%q: got %q and %q", c.in, line, text)
		}
	}
}

func TestShellWord(t *testing.T) {
	for _, word := range []string{"", "a  b", "it's", `'\''`, "$(echo x) `echo y` $HOME ~ * ; \"", "a\nb"} {
		if got, err := exec.Command("/bin/sh", "-c", "printf '<%s>' "+ShellWord(word)).Output(); string(got) != "<"+word+">" {
			t.Errorf("%q: the shell read %q (%v)", word, got, err)
		}
	}
}
