package pack

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"maps"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"
	"golang.org/x/text/encoding/unicode"

	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
	"github.com/manent-deployer/tfdeploy/internal/sealed"
)

// wantSniffed checks that the secret files are left out, until each is kept by its name.
func wantSniffed(t *testing.T, secret, harmless files) {
	t.Helper()
	tree := harmless.With("main.tf", "")
	maps.Copy(tree, secret)
	names := slices.Sorted(maps.Keys(secret))
	equal(t, namesOf(stage(t, testkit.Dir(t, tree.With(terraformIgnore, "!*")), Options{}).LeftOut), names)
	equal(t, stage(t, testkit.Dir(t, tree.With(terraformIgnore, "!"+strings.Join(names, "\n!"))), Options{}).LeftOut, nil)
}

func TestKeysAndSealedPlansOfAnyName(t *testing.T) {
	t.Parallel()
	planKey, err := age.GenerateX25519Identity()
	must(t, err)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(planKey.String())
	must(t, err)
	var plan, artifact bytes.Buffer
	_, err = sealed.Write(&plan, planKey, nil, t.TempDir())
	must(t, err)
	_, err = Artifact{Dir: t.TempDir()}.Write(t.Context(), &artifact)
	must(t, err)

	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	der, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	block := func(kind string, headers map[string]string) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Headers: headers, Bytes: der}))
	}
	account, err := json.Marshal(map[string]string{"private_key": block("PRIVATE KEY", nil)})
	must(t, err)

	wantSniffed(t, files{
		"plan-key": "# created: today\n" + planKey.String(), "envrc": "export KEY=" + planKey.String(), "wide": wide,
		"sealed": plan.String(), "artifact": artifact.String(), "der": string(der), "account": string(account),
		"ssh":          "\ufeff" + strings.ReplaceAll(block("OPENSSH PRIVATE KEY", nil), "\n", "\r\n"),
		"bundle":       block("CERTIFICATE", nil) + block("RSA PRIVATE KEY", map[string]string{"Proc-Type": "4,ENCRYPTED"}),
		"putty":        "PuTTY-User-Key-File-3: ssh-rsa\n",
		"pkcs12":       "\x30\x10\x02\x01\x03\x30\x0b\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x01",
		"releases":     sqliteMagic,
		"releases-wal": "",
	}, files{
		"recipient": planKey.Recipient().String(), "certificate": block("CERTIFICATE", nil), "public": block("PUBLIC KEY", nil),
		"readme": "-----BEGIN PRIVATE KEY-----\n...\n-----END PRIVATE KEY-----\nAGE-SECRET-KEY-1...", "travel-journal": "",
	})
}

func TestStatesAndPlansAsEnginesWriteThem(t *testing.T) {
	t.Parallel()
	testkit.EachEngine(t, func(t *testing.T, e testkit.Engine) {
		dir := testkit.Dir(t, files{"main.tf": `resource "terraform_data" "a" {}`})
		run(t, dir, e.Path, "plan -out=out")
		made := files{"out": read(t, dir, "out"), "out.json": run(t, dir, e.Path, "show -json out")}
		run(t, dir, e.Path, "apply out")
		made["backup.json"], made["shown"] = "\ufeff"+read(t, dir, "terraform.tfstate"), run(t, dir, e.Path, "show -json")
		wantSniffed(t, made, files{"policy.json": `{"serial": 1, "a": {"lineage": 2}}`, "empty.zip": "PK\x05\x06" + string(make([]byte, 18))})
	})
}
