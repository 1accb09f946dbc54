package selector

import "testing"

func TestMatches(t *testing.T) {
	labels := map[string]string{"region": "eu", "tier": "web"}
	for text, want := range map[string]bool{
		"": true, "region=eu": true, " region == eu ": true, "region=e": false, "region=eu, tier!=web": false, "zone=a": false, "zone!=a": true,
		"region in (us, eu), tier=web": true, "tier notin (db,web)": false,
	} {
		if parsed, err := Parse(text); err != nil || parsed.Matches(labels) != want {
			t.Errorf("%q: want %t; the error is %v", text, want, err)
		}
	}
}

func TestParseRefusesWhatIsNoCondition(t *testing.T) {
	for _, text := range []string{"region", "region=", "=eu", "region=eu,", "region=eu tier=web", "region in ()", "region in (eu", "region=eu,us"} {
		if _, err := Parse(text); err == nil {
			t.Errorf("%q was read", text)
		}
	}
}
