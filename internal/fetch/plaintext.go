package fetch

import (
	"errors"
	"net/netip"
	"net/url"

	"github.com/manent-deployer/tfdeploy/internal/redact"
)

var (
	errExposed    = errors.New("credentials would travel over plain http, where others can read them; use https")
	errUnverified = errors.New("anyone on the way could change what comes over plain http; use https, or give the artifact's sha256")
)

// CheckTransport refuses plain http beyond this machine, for a source that holds
// credentials or has no hash. It reads nothing, and its errors do not quote the
// source. What is no URL passes, and is for [Check] to judge.
func CheckTransport(source string, hasSHA256 bool) error {
	if u, err := url.Parse(source); err == nil && IsRemote(source) {
		return checkPlaintext(u, false, hasSHA256)
	}
	return nil
}

func checkPlaintext(u *url.URL, authorized, hasSHA256 bool) error {
	switch {
	case u.Scheme != "http" || isLoopback(u.Hostname()):
		return nil
	case authorized || u.User != nil || len(redact.CredentialsIn(u.String())) > 0:
		return errExposed
	case !hasSHA256:
		return errUnverified
	}
	return nil
}

// isLoopback is true of the hosts that net/http never asks a proxy for.
func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}
