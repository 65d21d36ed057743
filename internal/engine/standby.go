package engine

import "shoal/internal/engine/admission"

// The refusals of a standby.
const (
	ErrStandby     Error = "READONLY You can't write against a standby cluster."
	errTermOver    Error = "FENCED The standby has been promoted, or another tool feeds it"
	errTermUnheard Error = "TRYAGAIN This node has yet to hear of the standby's new term"
)

// standbyRefusal keeps clients' writes out of a standby, and a tool out of any cluster whose term is not its own.
func (w *Worker) standbyRefusal(routes *admission.Routes) error {
	switch p, term := &w.plan, w.call.Client.Term; {
	case term == 0 && routes.Standby && p.flags&Write != 0:
		return ErrStandby
	case term == 0, !p.usesData() && !p.writes():
		return nil
	case term > routes.Term:
		return errTermUnheard
	case term < routes.Term, !routes.Standby:
		return errTermOver
	}
	return nil
}
