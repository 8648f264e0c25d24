------------------------------ MODULE Downtime ------------------------------
(* What a robot does with one message when it learns how long it was off.  *)
(*                                                                         *)
(* The age that it counts while running is a lower bound, and that alone   *)
(* deletes mail. Evidence of a power-off only withholds mail that was      *)
(* there before it. Network time and the real-time clock may say anything, *)
(* early or late, and the first overrules the second. A peer that kept     *)
(* running is right and overrules both, but it times all the power-offs    *)
(* between two meetings together.                                          *)
EXTENDS Integers, Sequences, Journal

CONSTANTS
    Lifetime,
    PowerOffs,  \* how many there may be
    Lengths,    \* how long one may last, and what a clock may say of it
    Bug

VARIABLES
    mail,      \* "awaited", "held" or "deleted"
    counted,   \* its age, as the robot has counted it
    before,    \* how many power-offs came before it
    gaps,      \* each power-off's true length, and what each clock has said of it
    witness,   \* how many had passed at the last meeting with the peer, or Nobody
    timings    \* each is a set of power-offs, and their total length by the peer

vars == <<mail, counted, before, gaps, witness, timings>>
View == vars

Clocks == {"network time", "the real-time clock"}
Nobody == -1
Silent == -1

Max(S) == CHOOSE x \in S : \A y \in S : y <= x
Min(x, y) == IF x < y THEN x ELSE y

RECURSIVE Sum(_, _)
Sum(S, value) == IF S = {} THEN 0 ELSE LET x == CHOOSE y \in S : TRUE IN value[x] + Sum(S \ {x}, value)

Length == [i \in DOMAIN gaps |-> gaps[i].length]
Since(count) == (count + 1)..Len(gaps)
Timed == UNION {t.gaps : t \in timings}

Best(gap) == IF gap.said["network time"] # Silent THEN "network time" ELSE "the real-time clock"

ByClocks == [i \in DOMAIN gaps |->
    Max({0, gaps[i].said[IF Bug = "ignore_real_time_clock" THEN "network time" ELSE Best(gaps[i])]})]

(* For mail that came between two power-offs of one timing, the total is only an upper bound. *)
ByPeer(t, waited) ==
    LET clocks == Sum(t.gaps \cap waited, ByClocks)
    IN  CASE Bug = "clocks_overrule" -> Max({clocks, IF t.gaps \subseteq waited THEN t.total ELSE 0})
          [] Bug = "charge_whole_timing" /\ t.gaps \cap waited # {} -> t.total
          [] OTHER -> IF t.gaps \subseteq waited THEN t.total ELSE Min(t.total, clocks)

Charge ==
    LET waited == Since(IF Bug = "charge_later_mail" THEN 0 ELSE before)
    IN  Sum(waited \ Timed, ByClocks) + Sum(timings, [t \in timings |-> ByPeer(t, waited)])

Shown == mail = "held" /\ counted + Charge <= Lifetime

-----------------------------------------------------------------------------
Arrive ==
    /\ mail = "awaited" /\ mail' = "held" /\ before' = Len(gaps)
    /\ UNCHANGED <<counted, gaps, witness, timings>>

Run ==
    /\ mail = "held" /\ counted <= Lifetime /\ counted' = counted + 1
    /\ UNCHANGED <<mail, before, gaps, witness, timings>>

Delete ==
    /\ mail = "held" /\ counted + (IF Bug = "evidence_deletes" THEN Charge ELSE 0) > Lifetime
    /\ mail' = "deleted" /\ UNCHANGED <<counted, before, gaps, witness, timings>>

PowerOff(length) ==
    /\ Len(gaps) < PowerOffs /\ gaps' = Append(gaps, [length |-> length, said |-> [c \in Clocks |-> Silent]])
    /\ UNCHANGED <<mail, counted, before, witness, timings>>

ReadClock(c, length) ==
    /\ gaps # <<>> /\ gaps[Len(gaps)].said[c] = Silent /\ gaps' = [gaps EXCEPT ![Len(gaps)].said[c] = length]
    /\ UNCHANGED <<mail, counted, before, witness, timings>>

(* The count of a peer that has rebooted says nothing about the time since the last meeting. *)
Meet(rebooted) ==
    LET spanned == IF witness = Nobody \/ (rebooted /\ Bug # "trust_rebooted_peer") THEN {} ELSE Since(witness)
        timing == [gaps |-> spanned, total |-> IF rebooted THEN 0 ELSE Sum(spanned, Length)]
    IN  /\ timings' = IF spanned = {} THEN timings ELSE timings \cup {timing}
        /\ witness' = Len(gaps) /\ UNCHANGED <<mail, counted, before, gaps>>

Init ==
    /\ mail = "awaited" /\ counted = 0 /\ before = 0 /\ gaps = <<>> /\ witness = Nobody /\ timings = {}
    /\ last = <<"Init">>

Next ==
    \/ Arrive /\ Log(<<"Arrive">>)
    \/ Run /\ Log(<<"Run">>)
    \/ Delete /\ Log(<<"Delete">>)
    \/ \E length \in Lengths : PowerOff(length) /\ Log(<<"PowerOff", length>>)
    \/ \E c \in Clocks, length \in Lengths : ReadClock(c, length) /\ Log(<<"ReadClock", c, length>>)
    \/ \E rebooted \in BOOLEAN : Meet(rebooted) /\ Log(<<"MeetWitness", rebooted>>)

Spec == Init /\ [][Next]_<<vars, last>>

-----------------------------------------------------------------------------
Waited == Since(before)
Live == counted + Sum(Waited, Length) <= Lifetime

TimedByPeer == UNION {t.gaps : t \in {u \in timings : u.gaps \subseteq Waited}}
TimedByClock == {i \in Waited : gaps[i].said[Best(gaps[i])] = gaps[i].length}

LiveMailIsKept == mail = "deleted" => ~Live

KnownLateIsWithheld == counted + Sum(TimedByPeer \cup TimedByClock, Length) > Lifetime => ~Shown

(* While no clock overstates a power-off that it sat through, nothing said of earlier ones withholds it. *)
LaterMailIsNotCharged ==
    mail = "held" /\ Live /\ (\A i \in Waited, c \in Clocks : gaps[i].said[c] <= gaps[i].length) => Shown

PeerClearsLiveMail == mail = "held" /\ Live /\ Waited \subseteq TimedByPeer => Shown
=============================================================================
