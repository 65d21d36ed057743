package gossip

import (
	"context"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
)

const (
	maxSecrets = 4
	// stretching slows down whoever has caught a proof and guesses at the secret.
	stretching = 100_000
	secretSalt = "shoal cluster bus"

	proofVersion = 1
	// A proof names its maker's role, so that it is of no use when sent back.
	diallerRole  = "dialler"
	listenerRole = "listener"
)

// secret is one that the node holds. The empty one is known to everybody.
type secret struct {
	text string
	key  []byte
	// held ends when the node gives the secret up, and with it each connection that rests on it.
	held   context.Context
	giveUp context.CancelFunc
}

func newSecret(text string) (*secret, error) {
	s := &secret{text: text, key: make([]byte, sha256.Size)}
	if text != "" {
		var err error
		if s.key, err = pbkdf2.Key(sha256.New, text, []byte(secretSalt), stretching, sha256.Size); err != nil {
			return nil, err
		}
	}
	s.held, s.giveUp = context.WithCancel(context.Background())
	return s, nil
}

// proof shows knowledge of a secret within one TLS session.
type proof [sha256.Size]byte

func (s *secret) prove(role string, binding []byte) proof {
	mac := hmac.New(sha256.New, s.key)
	mac.Write([]byte(role))
	mac.Write(binding)
	return proof(mac.Sum(nil))
}

// secrets are in order of preference, and there is at least one.
type secrets []*secret

func (ss secrets) find(text string) *secret {
	if i := slices.IndexFunc(ss, func(s *secret) bool { return s.text == text }); i >= 0 {
		return ss[i]
	}
	return nil
}

func (ss secrets) prove(role string, binding []byte) []proof {
	proofs := make([]proof, len(ss))
	for i, s := range ss {
		proofs[i] = s.prove(role, binding)
	}
	return proofs
}

// provenBy returns the first secret for which there is a proof, or nil.
func (ss secrets) provenBy(proofs []proof, role string, binding []byte) *secret {
	for _, s := range ss {
		want := s.prove(role, binding)
		if slices.ContainsFunc(proofs, func(p proof) bool { return hmac.Equal(p[:], want[:]) }) {
			return s
		}
	}
	return nil
}

func writeProofs(w io.Writer, proofs []proof) error {
	message := []byte{proofVersion, byte(len(proofs))}
	for _, p := range proofs {
		message = append(message, p[:]...)
	}
	_, err := w.Write(message)
	return err
}

func readProofs(r io.Reader) ([]proof, error) {
	var header [2]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil, err
	}
	if header[0] != proofVersion || header[1] > maxSecrets {
		return nil, fmt.Errorf("%w: expected up to %d proofs of version %d", errMalformed, maxSecrets, proofVersion)
	}
	proofs := make([]proof, header[1])
	for i := range proofs {
		if _, err := io.ReadFull(r, proofs[i][:]); err != nil {
			return nil, err
		}
	}
	return proofs, nil
}

// keyring holds the secrets in force.
type keyring struct {
	changing sync.Mutex
	current  atomic.Pointer[secrets]
}

func (k *keyring) secrets() secrets { return *k.current.Load() }

func (k *keyring) set(texts []string) error {
	if len(texts) > maxSecrets {
		return fmt.Errorf("a node holds at most %d secrets", maxSecrets)
	}
	if len(texts) == 0 {
		texts = []string{""}
	}
	k.changing.Lock()
	defer k.changing.Unlock()
	var old, next secrets
	if k.current.Load() != nil {
		old = k.secrets()
	}
	for _, text := range texts {
		if next.find(text) != nil {
			continue
		}
		s := old.find(text)
		if s == nil {
			var err error
			if s, err = newSecret(text); err != nil {
				return err
			}
		}
		next = append(next, s)
	}
	k.current.Store(&next)
	for _, s := range old {
		if next.find(s.text) == nil {
			s.giveUp()
		}
	}
	return nil
}
