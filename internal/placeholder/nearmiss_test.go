package placeholder

import "testing"

func TestNearMiss(t *testing.T) {
	for typed, want := range map[string]string{
		"{hots}": "{host}", "{Host}": "{host}", "{hst}": "{host}", "{hosts}": "{host}", "{TENANT}": "{tenant}", "{tennant}": "{tenant}",
		"{environmnt}": "{environment}", "{envirnmnt}": "{environment}", "{aplicaton}": "{application}", "{artefact}": "{artifact}",
		"{label.region}": "{labels.region}", "{Labels.Zone}": "{labels.Zone}", "{lables.k8s.io/zone}": "{labels.k8s.io/zone}",
	} {
		if got, meant, found := NearMiss(`{"id": "{id}/{host}/` + typed + `"}`); got != typed || meant != want || !found {
			t.Errorf("%s gave %q, %q, %t", typed, got, meant, found)
		}
	}
	for _, text := range []string{
		"{host} {labels.a} {name} {id} {port} {cost} {post} {shot} {host1} {hostname} {env}",
		"{applicationId} {replication} {tenant_id} {levels.a} {host.name}",
		`{"Host": 1} {Host = 1} { hots } ${Host} %{Host}i #{Host} {{Host}}`,
	} {
		if typed, _, found := NearMiss(text); found {
			t.Errorf("%s is taken for a slip", typed)
		}
	}
}
