--------------------------- MODULE MembershipTrace ---------------------------
(* Code to model: takes the actions of Membership, and so the rules of     *)
(* Roster, through runs that tests/ties/membership.py records from whole   *)
(* robots. The folder's records are real ones.                             *)
(*                                                                         *)
(* Robots meet two at a time. All the `ready` statements of one robot are  *)
(* one fact here, and those that say "not ready" are left out. A keeper    *)
(* meets its boards as it joins. The thief comes by a wire. Mail, what is  *)
(* set aside, `tines vouch` and retention are left out.                    *)
EXTENDS Membership, Recorded

VARIABLE sendable  \* <<p, r, c>>: at some time in this meeting, p could have sent c to r

TraceView == <<run, done>>

Same == UNCHANGED <<vars, last>>
Copy(t) == Sign(Fact(t[1], t[2]), t[3], t[4])
Changes(r, c) == Received(r, member[r], c) # member[r]
Sendable(p, r) == IF MayMeet(p, r) THEN {<<p, r, c>> : c \in Shared(member[p])} ELSE {}

(* The code adds its own Heir record only when it first vouches, and an invite omits a former entry. *)
InForce(r, roster) ==
    {s \in roster : CASE Kind(s) = "Heir" -> Name(s) # r
                      [] Kind(s) \in {"Robot", "Board"} -> Entry(roster, Name(s)) = s
                      [] OTHER -> TRUE}

(* A copy that was not asked for, or was still on its way, is judged as one that the thief brings. *)
Took(p, r, c) ==
    IF c \in Lacks(p, r) THEN Spread(p, r, c)
    ELSE <<p, r, c>> \in sendable /\ IF c.what = "ready" /\ c \in member[r].store THEN Same ELSE Place(r, c)

Explains(e) ==
    CASE e[1] = "Command" -> Command
      [] e[1] = "GetKeys" -> e[3] <= commanded /\ GetKeys(e[2], e[3])
      [] e[1] = "Wipe" -> IF FirstKeys(e[2], Blank, e[3]) = member[e[2]] THEN Same ELSE Wipe(e[2], e[3])
      [] e[1] = "Meet" -> Same
      [] e[1] = "Took" -> Took(e[2], e[3], Copy(e[4]))
      \* The next "Holds" says what the robot made of it.
      [] e[1] = "Forge" ->
            /\ Copy(e[3]) \in Forgeable
            /\ IF Changes(e[2], Copy(e[3])) THEN Place(e[2], Copy(e[3])) ELSE Same
      \* After a long meeting on a good link, the model has nothing left to spread.
      [] e[1] = "Quiet" ->
            /\ \A c \in Lacks(e[2], e[3]) : ~Changes(e[3], c)
            /\ \A c \in Lacks(e[3], e[2]) : ~Changes(e[2], c)
            /\ Same
      [] e[1] = "Holds" ->
            LET m == member[e[2]]
            IN  /\ m.keyed = e[3] /\ m.ended = e[4]
                /\ InForce(e[2], m.roster) = InForce(e[2], e[5])
                /\ m.store = {Copy(t) : t \in e[6]}
                /\ Same

Tracks(e) ==
    sendable' = CASE e[1] = "Meet" -> Sendable(e[2], e[3]) \cup Sendable(e[3], e[2])
                  [] e[1] = "Took" -> LET p == e[2] r == e[3] IN sendable \cup Sendable(r, p) \cup Sendable(p, r)
                  [] OTHER -> {}

TraceInit == Init /\ RunBegins /\ sendable = {}

TraceNext == RunGoesOn /\ Explains(NextEvent) /\ Tracks(NextEvent) /\ Explained

TraceSpec == TraceInit /\ [][TraceNext]_<<vars, last, sendable, run, done>>
=============================================================================
