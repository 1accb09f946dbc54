package outputs

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func join(lists ...string) ([]host, error) {
	var sources []source
	for i, list := range lists {
		sources = append(sources, source{fmt.Sprint("t", i), "vms", list})
	}
	return joinHosts(sources)
}

var wrongLists = map[string]string{
	`vm1`:                              "not a list",
	``:                                 "not a list",
	`null`:                             "not a list",
	`{"a":"b"}`:                        "not a list",
	`["a"`:                             "not a list",
	`["a"] ["b"]`:                      "not a list",
	`[1]`:                              "index 0",
	`[["a"]]`:                          "another type",
	`["a",""]`:                         "index 1",
	`[null]`:                           "host is missing",
	`["a\nb"]`:                         "cannot be printed",
	`[{"host":"a","prot":22}]`:         `"prot"`,
	`[{"host":"a","port":70000}]`:      "port cannot be 70000",
	`["a",{"host":"a","port":1}]`:      "a second time",
	`[{"host":"a","labels":{"z":[]}}]`: "single value",
	`[{"host":"a","labels":["z"]}]`:    "must be a map",
}

const everyForm = `["a", {"host":"b","port":"22","user":null,"labels":{"n":1.5,"on":true,"az":null}}, {"host":"c","port":null,"labels":{}}]`

func TestListsAreJoined(t *testing.T) {
	got, err := join(everyForm, `[]`, `["c",{"host":"d","port":2,"user":"u"}]`)
	want := []host{
		{Host: "a"}, {Host: "b", Port: 22, Labels: map[string]string{"n": "1.5", "on": "true"}}, {Host: "c"}, {Host: "d", Port: 2, User: "u"},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestAWrongListIsNamed(t *testing.T) {
	for list, want := range wrongLists {
		if _, err := join(`["fine"]`, list); !strings.Contains(fmt.Sprint(err), want) || !strings.HasPrefix(err.Error(), `output "vms" of target "t1"`) {
			t.Errorf("%s: %v, want %q", list, err, want)
		}
	}
}

func TestListsHaveLimits(t *testing.T) {
	var names []string
	for i := range maxHosts {
		names = append(names, fmt.Sprintf(`"vm%d"`, i))
	}
	most := "[" + strings.Join(names, ",") + "]"
	if hosts, err := join(most, `["vm0"]`); len(hosts) != maxHosts {
		t.Errorf("got %d hosts: %v", len(hosts), err)
	}
	for want, lists := range map[string][]string{
		"limit of 100000 hosts": {most, `["more"]`},
		"limit of 4 MiB":        {`["` + strings.Repeat("a", maxListBytes) + `"]`},
		"not a list":            {strings.Repeat("[", 1<<20) + strings.Repeat("]", 1<<20)},
	} {
		if _, err := join(lists...); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %.200v, want %q", err, want)
		}
	}
}

// FuzzHosts checks that a list is refused, or loses no host and reads back as it was read.
func FuzzHosts(f *testing.F) {
	f.Add(everyForm)
	for list := range wrongLists {
		f.Add(list)
	}
	f.Fuzz(func(t *testing.T, list string) {
		hosts, err := join(list)
		if err != nil {
			return
		}
		var items []json.RawMessage
		if err := json.Unmarshal([]byte(list), &items); err != nil {
			t.Fatalf("took %q: %v", list, err)
		}
		written, _ := json.Marshal(append([]host{}, hosts...))
		lists := []string{string(written)}
		for _, item := range items {
			lists = append(lists, "["+string(item)+"]")
		}
		if again, err := join(lists...); err != nil || !cmp.Equal(hosts, again) {
			t.Errorf("%q gives %v, and with its items again %v: %v", list, hosts, again, err)
		}
	})
}
