------------------------- MODULE RadioSessionTrace -------------------------
(* Code to model: tests/ties/radio_session.py records two whole radio      *)
(* links and a leaf. Each packet must be one that its sender can have in   *)
(* the model, and the model's rules must leave every node with the Opens,  *)
(* Accepts, sessions and frames that it really has.                        *)
(*                                                                         *)
(* The links keep their own time. So a Hello takes effect when its Open    *)
(* first goes, a packet does not wait for others' replies, and an Open or  *)
(* a session may be given up at any moment. An Open that is dropped as     *)
(* stale counts as lost. The leaf is the reference's, not the firmware.    *)
(* Byes, twins and refusals are left out.                                  *)
EXTENDS RadioSession, Recorded

VARIABLES
    reel,   \* the tape, in order. Nothing leaves it.
    hellos  \* <<node, Hello>> for each that it has heard in this life

(* Each event has one outcome, so the position stands for the state. *)
TraceView == <<run, done>>

Spread(p, hearers, rest) ==
    IF p.kind = "Hello" THEN hellos' = hellos \cup (hearers \X {p}) /\ Deliver(p, {}, rest)
    ELSE UNCHANGED hellos /\ Deliver(p, hearers, rest)

(* The event is <<kind, sender, addressee, whether it is taped, who hears it>>. *)
Sends(e, p, s) ==
    /\ reel' = (IF e[4] THEN Append(reel, p) ELSE reel) /\ tape' = (IF e[4] THEN tape \cup {p} ELSE tape)
    /\ Spread(p, e[5], [station EXCEPT ![e[2]] = s]) /\ UNCHANGED spent

Silently(n, s) == Become(n, s) /\ UNCHANGED <<spent, reel, hellos>>
Peers(items) == {it.peer : it \in items}
Observed(s) == <<Peers(s.opens), Peers(s.accepts), {<<t.peer, IF t.asks THEN 0 ELSE 1>> : t \in s.sessions}>>

Explains(e) ==
    LET n == e[2]
        s == station[n]
    IN  CASE e[1] = "Hello" ->
                /\ n \in Leaves => s.sessions = {}
                /\ \E p \in Hellos(n) : (p.to = Alone) = e[3] /\ Sends(e, p, s)
          [] e[1] = "Open" -> \E o \in With(s.opens, e[3]) : Sends(e, Packet("Open", n, o.peer, <<o.e>>), s)
          [] e[1] = "Accept" ->
                \E a \in With(s.accepts, e[3]) :
                    a.due /\ Sends(e, Packet("Accept", n, a.peer, a.keys), [s EXCEPT !.accepts = Sent(@, a)])
          [] e[1] = "Record" ->
                \E t \in With(s.sessions, e[3]) :
                    Sends(e, Packet("Record", n, t.peer, t.keys), [s EXCEPT !.sessions = Sent(@, t)])
          [] e[1] = "Play" -> UNCHANGED <<tape, reel, spent>> /\ Spread(reel[e[2]], e[3], station)
          [] e[1] = "HeedHello" ->
                \E h \in hellos : h[1] = n /\ h[2].from = e[3] /\ OnHello(n, s, h[2]) # s /\ Silently(n, OnHello(n, s, h[2]))
          [] e[1] = "GiveUp" -> Silently(n, [s EXCEPT !.opens = @ \ With(@, e[3])])
          [] e[1] = "Quit" -> Silently(n, [s EXCEPT !.sessions = @ \ With(@, e[3])])
          [] e[1] = "Restart" -> Restart(n) /\ hellos' = {h \in hellos : h[1] # n} /\ UNCHANGED reel
          [] e[1] = "Holds" -> e[2] = [p \in Node |-> Observed(station[p])] /\ UNCHANGED <<vars, reel, hellos>>

TraceInit == Init /\ RunBegins /\ reel = <<>> /\ hellos = {}

TraceNext == RunGoesOn /\ Explains(NextEvent) /\ UNCHANGED last /\ Explained

TraceSpec == TraceInit /\ [][TraceNext]_<<vars, last, reel, hellos, run, done>>
=============================================================================
