package yarn

import "testing"

func TestIDsPrintAsHadoopsAndParseBack(t *testing.T) {
	app := AppID{1700000000000, 12}
	for text, id := range map[string]ContainerID{
		"container_1700000000000_0012_02_000003":     {AttemptID{app, 2}, 3},
		"container_e07_1700000000000_0012_01_000001": {AttemptID{app, 1}, 7<<EpochShift | 1},
	} {
		if got, err := ParseContainerID(text); id.String() != text || got != id || err != nil {
			t.Errorf("%s prints as %s and parses as %v, %v", text, id, got, err)
		}
	}
	for _, text := range []string{"application_1700000000000_0012", "job_1700000000000_12"} {
		if got, err := ParseAppID(text); got != app || err != nil {
			t.Errorf("%s parses as %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "12", "application_1", "application_1_-2", "application_1_4294967308", "app_1_2", "application_1_2_3"} {
		if got, err := ParseAppID(text); err == nil {
			t.Errorf("%q parses as %v", text, got)
		}
	}
}
