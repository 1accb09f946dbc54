package install_test

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/install"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

// No machine has this release on its PATH.
const version = "1.99.0"

type product struct {
	name, binary string
	pin          func(string, ...install.Option) tfdeploy.Engine
	query        func(versionFile string) tfdeploy.EngineQuery
}

var products = map[string]product{
	"tofu": {"OpenTofu", "tofu", install.OpenTofu, func(file string) tfdeploy.EngineQuery {
		return tfdeploy.EngineQuery{OpenTofuVersion: file, TerraformVersion: "1.98.0"}
	}},
	"terraform": {"Terraform", "terraform", install.Terraform, func(file string) tfdeploy.EngineQuery {
		return tfdeploy.EngineQuery{TerraformVersion: file, OpenTofuVersion: "1.98.0"}
	}},
}

// program stands in for a release, which would take seconds to pack for each test.
func (p product) program(version string) string {
	return fmt.Sprintf("#!/bin/sh\necho '%s v%s'\n", p.name, version)
}

// mirror serves one signed release, laid out as its maker's site is, and as
// sloppily as a plain file server may: no content types, and no lengths.
type mirror struct {
	// mu orders what another process asks for after what the test has set.
	mu sync.Mutex
	product
	url, publicKey string
	files          map[string][]byte
	archive, sums  string // keys of files
	signature      string
	downloads      atomic.Int32
	// serveArchive replaces the normal answer, if it is set before the first request.
	serveArchive func(w http.ResponseWriter, archive []byte)
}

func newMirror(t testing.TB, p product, program string) *mirror {
	t.Helper()
	m := &mirror{product: p, files: map[string][]byte{}}
	prefix := p.binary + "_" + version + "_"
	name := prefix + runtime.GOOS + "_" + runtime.GOARCH
	var dir string
	if p.binary == "tofu" {
		dir, name = "/v"+version+"/", name+".tar.gz"
		m.signature = dir + prefix + "SHA256SUMS.gpgsig"
	} else {
		dir, name = "/terraform/"+version+"/", name+".zip"
		m.signature = dir + prefix + "SHA256SUMS.sig"
		m.files[dir+"index.json"] = fmt.Appendf(nil, `{"name": "terraform", "version": %q, "shasums": %q, "shasums_signature": %q,
			"builds": [{"os": %q, "arch": %q, "filename": %q, "url": %q}]}`,
			version, prefix+"SHA256SUMS", prefix+"SHA256SUMS.sig", runtime.GOOS, runtime.GOARCH, name, dir+name)
	}
	m.archive, m.sums = dir+name, dir+prefix+"SHA256SUMS"
	m.files[m.archive] = p.pack(t, program)
	m.files[m.sums] = fmt.Appendf(nil, "%x  %s\n", sha256.Sum256(m.files[m.archive]), name)
	m.files[m.signature], m.publicKey = signWithNewKey(t, m.files[m.sums])

	server := httptest.NewServer(m)
	t.Cleanup(server.Close)
	m.url = server.URL
	return m
}

func (m *mirror) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	content, found := m.files[r.URL.Path]
	serveArchive := m.serveArchive
	m.mu.Unlock()
	if !found {
		http.NotFound(w, r)
		return
	}
	if r.URL.Path == m.archive {
		m.downloads.Add(1)
		if serveArchive != nil {
			serveArchive(w, content)
			return
		}
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	_ = http.NewResponseController(w).Flush()
	_, _ = w.Write(content)
}

// RoundTrip answers without a network, whatever host an index names.
func (m *mirror) RoundTrip(request *http.Request) (*http.Response, error) {
	answer := httptest.NewRecorder()
	m.ServeHTTP(answer, request)
	return answer.Result(), nil
}

func (m *mirror) engine(version string, opts ...install.Option) tfdeploy.Engine {
	return m.pin(version, append([]install.Option{install.WithMirror(m.url), install.WithPublicKey(m.publicKey)}, opts...)...)
}

func cutShort(w http.ResponseWriter, archive []byte) {
	w.Header().Set("Content-Length", strconv.Itoa(len(archive)))
	_, _ = w.Write(archive[:len(archive)/2])
}

func (p product) pack(t testing.TB, program string) []byte {
	t.Helper()
	if p.binary == "tofu" {
		archive, err := os.ReadFile(testkit.Archive(t, testkit.Files{p.binary: program}))
		must(t, err)
		return archive
	}
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	must(t, writer.AddFS(os.DirFS(testkit.Dir(t, testkit.Files{p.binary: program}))))
	must(t, writer.Close())
	return archive.Bytes()
}

func signWithNewKey(t testing.TB, content []byte) (signature []byte, publicKey string) {
	t.Helper()
	key, err := openpgp.NewEntity("releases", "", "releases@mirror.example", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
	must(t, err)
	var signed bytes.Buffer
	must(t, openpgp.DetachSign(&signed, key, bytes.NewReader(content), nil))
	var public strings.Builder
	armored, err := armor.Encode(&public, openpgp.PublicKeyType, nil)
	must(t, err)
	must(t, key.Serialize(armored))
	must(t, armored.Close())
	return signed.Bytes(), public.String()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
