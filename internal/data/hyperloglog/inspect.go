package hyperloglog

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Runs spells the runs of a sparse sketch, as PFDEBUG DECODE does.
func (s Sketch) Runs() string {
	var words []string
	for at := headerSize; ; {
		r, size := s.runAt(at)
		switch at += size; {
		case size == 0:
			return strings.Join(words, " ")
		case r.rank > 0:
			words = append(words, fmt.Sprintf("v:%d,%d", r.rank, r.length))
		case size == 1:
			words = append(words, fmt.Sprint("z:", r.length))
		default:
			words = append(words, fmt.Sprint("Z:", r.length))
		}
	}
}

// SelfTest checks on this processor that registers keep their values, that both
// encodings agree, and that estimates are within six standard errors.
func SelfTest() error {
	const elements, maxSparse = 100_000, 3000
	scratch, packed, growing := New(), New(), New()
	if err := errors.Join(scratch.MakeDense(), packed.MakeDense()); err != nil {
		return err
	}
	for round := range registerMask + 1 {
		rankAt := func(index int) uint8 { return uint8(round+7*index) & registerMask }
		for index := range registerCount {
			scratch.setRegister(index, rankAt(index))
		}
		for index := range registerCount {
			if got := scratch.register(index); got != rankAt(index) {
				return fmt.Errorf("register %d should be %d but is %d", index, rankAt(index), got)
			}
		}
	}
	var element []byte
	for n, checkpoint := int64(1), int64(1); n <= elements; n++ {
		element = strconv.AppendInt(element[:0], n, 10)
		_, packedErr := packed.Add(element, maxSparse)
		_, growingErr := growing.Add(element, maxSparse)
		err := errors.Join(packedErr, growingErr)
		if err == nil && n == checkpoint {
			checkpoint, err = 10*checkpoint, compare(packed, growing, float64(n))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func compare(a, b Sketch, added float64) error {
	var ofA, ofB Registers
	if err := errors.Join(ofA.Include(a), ofB.Include(b)); err != nil {
		return err
	} else if ofA != ofB {
		return errors.New("the dense and the sparse encoding disagree")
	} else if got := float64(ofA.Estimate()); math.Abs(got-added) > math.Ceil(6*1.04/math.Sqrt(registerCount)*added) {
		return fmt.Errorf("%.0f elements are estimated as %.0f", added, got)
	}
	return nil
}
