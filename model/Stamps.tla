------------------------------- MODULE Stamps -------------------------------
(* How the facts of one topic are stamped, corrected and ordered.          *)
(*                                                                         *)
(* A robot that could not time its last power-off is behind, and what it   *)
(* writes is provisional. When its fleet time leaps, a provisional stamp   *)
(* rises to the new time less the fact's age. Before any fact leaves, the  *)
(* robot freezes its stamps and flushes.                                   *)
(*                                                                         *)
(* FleetTime.tla says which claims a robot takes. Here it may take any or  *)
(* none, so facts also pass with no word of the time, as they do through a *)
(* robot of 1.0.                                                           *)
EXTENDS Integers, FiniteSets, Sequences, Journal

CONSTANTS
    Node,
    Faulty,   \* those that may be switched off, wiped, restored or given a wild time
    New,      \* those that start with no time, and have met nobody
    Clocked,  \* those whose wall clock may tell them the right time
    Budget,   \* how often each of write, tick, off, wipe, restore, wild and trim may happen
    Bug

VARIABLES
    now,      \* true time
    robot,    \* each one's state in memory, as Fresh shows
    disk,     \* the same, as of its last flush
    backup,   \* the copies of a disk that may yet be restored
    off,
    used,     \* of the Budget
    saw       \* for the properties: the writes that each write's robot held when it made it

vars == <<now, robot, disk, backup, off, used, saw>>
View == vars

Origin == 0   Start == 20   Ceiling == 100
Tick == 10      \* so long that the 1s which writes add never make one
Discount == 10  \* what a power-off is taken to have lasted, by a robot that has met nobody
Largest == Ceiling + Tick * Budget.tick + Budget.write
Deletes == {2}  \* these writes are tombstones

Max(S) == CHOOSE x \in S : \A y \in S : y <= x
Min(S) == CHOOSE x \in S : \A y \in S : x <= y
Rank(n) == CHOOSE i \in 1..3 : <<"a", "b", "c">>[i] = n

Fresh(epoch) ==
    [time |-> Origin, behind |-> TRUE, met |-> FALSE, epoch |-> epoch, facts |-> {},
     \* The rest is for the properties.
     timing |-> "unknown",  \* or "right" or "wild": where its time came from
     trimmed |-> {}]

(* Writes are numbered through the whole fleet, and that number serves as the seq. *)
Id(f) == <<f.by, f.epoch, f.seq>>
Ids(facts) == {Id(f) : f \in facts}
Heads(facts) == {f \in facts : \A g \in facts : g.by = f.by /\ g.epoch = f.epoch => g.seq <= f.seq}

Key(f) == IF Bug = "order_by_age" THEN -f.age ELSE f.stamp
Beats(f, g) ==
    IF Key(f) # Key(g) THEN Key(f) > Key(g) ELSE IF f.by # g.by THEN Rank(f.by) > Rank(g.by) ELSE f.epoch > g.epoch
Newest(facts) == LET heads == Heads(facts) IN CHOOSE f \in heads : \A g \in heads : ~Beats(g, f)

Provisional(r) == {f \in r.facts : f.provisional}
Revise(r, Edit(_)) == [r EXCEPT !.facts = {IF f.provisional THEN Edit(f) ELSE f : f \in @}]
Freeze(f) == [f EXCEPT !.provisional = FALSE]
Frozen(r) == Revise(r, Freeze)

Spend(kind) == used[kind] < Budget[kind] /\ used' = [used EXCEPT ![kind] = @ + 1]
Change(n, r) == robot' = [robot EXCEPT ![n] = r] /\ UNCHANGED disk
Save(n, r) == robot' = [robot EXCEPT ![n] = r] /\ disk' = [disk EXCEPT ![n] = r]

-----------------------------------------------------------------------------
(* A topic whose value is stamped ahead of the robot's time goes on from there, by that value's age.     *)
(* A write in a contact is final only if all others are, or an earlier one could be corrected past it. *)
Write(n, provisional) ==
    LET r == robot[n]
        ahead == IF Bug = "stamp_by_clock_alone" THEN {} ELSE {f \in Heads(r.facts) : f.stamp >= r.time}
        above == {f.stamp + Max({f.age, 1}) : f \in ahead}
        fact == [by |-> n, epoch |-> r.epoch, seq |-> Len(saw) + 1, age |-> 0,
                 stamp |-> Min({Largest, Max({r.time} \cup above)}), provisional |-> provisional,
                 \* The rest is for the properties.
                 at |-> now, rewritten |-> FALSE, raised |-> FALSE, lowered |-> FALSE,
                 timing |-> IF \E f \in r.facts : f.timing = "wild" THEN "wild" ELSE r.timing]
    IN  /\ IF provisional THEN r.behind ELSE ~r.behind \/ (r.met /\ Provisional(r) = {}) \/ Bug = "final_in_contact"
        /\ Spend("write") /\ Save(n, [r EXCEPT !.facts = @ \cup {fact}])
        /\ saw' = Append(saw, {[seq |-> f.seq, rewritten |-> f.rewritten, lowered |-> f.lowered] : f \in r.facts})
        /\ UNCHANGED <<now, backup, off>>

(* To add the leap would count it twice for a stamp that was put above a value from after the power-off. *)
Corrected(f, from, to) ==
    CASE Bug = "no_correction" -> f.stamp
      [] Bug = "add_the_leap" -> Min({Largest, f.stamp + to - from})
      [] OTHER -> Min({f.stamp + to - from, Max({f.stamp, to - f.age})})

(* `source` has a time, and says whether it may be behind. *)
Leap(n, source, met) ==
    LET r == robot[n]
        Correct(f) == [f EXCEPT
            !.stamp = Corrected(f, r.time, source.time),
            !.raised = @ \/ Corrected(f, r.time, source.time) > f.stamp,
            !.timing = IF @ = "unknown" /\ (~f.lowered \/ source.timing = "wild") THEN source.timing ELSE @]
        moved == [Revise(r, Correct) EXCEPT
            !.time = source.time, !.behind = @ /\ source.behind, !.met = @ \/ met,
            !.timing = IF @ = "wild" THEN @ ELSE source.timing]
    IN  /\ source.time > r.time \/ (source.time = r.time /\ r.behind /\ ~source.behind)
        /\ Change(n, IF moved.behind THEN moved ELSE Frozen(moved))
        /\ UNCHANGED <<now, backup, off, saw>>

Wall(time, timing) == [time |-> time, behind |-> FALSE, timing |-> timing]

Mend(n) ==
    /\ robot[n].timing = "wild" /\ ~robot[n].behind
    /\ Save(n, [robot[n] EXCEPT !.time = now, !.timing = "right"])
    /\ UNCHANGED <<now, backup, off, used, saw>>

(* It is in company. *)
FreezeStamps(n) ==
    /\ Change(n, [Frozen(robot[n]) EXCEPT !.met = TRUE])
    /\ UNCHANGED <<now, backup, off, used, saw>>

Flush(n) == disk[n] # robot[n] /\ Save(n, robot[n]) /\ UNCHANGED <<now, backup, off, used, saw>>

Pass(n, peer, f) ==
    /\ Provisional(robot[n]) = {} /\ (Provisional(disk[n]) = {} \/ Bug = "offer_before_flush")
    /\ Id(f) \notin Ids(robot[peer].facts)
    /\ LET taker == [robot[peer] EXCEPT !.facts = @ \cup {f}, !.met = TRUE]
       IN  /\ robot' = [robot EXCEPT ![n].met = TRUE, ![peer] = taker]
           /\ disk' = [disk EXCEPT ![n].met = TRUE, ![peer] = taker]
    /\ UNCHANGED <<now, backup, off, used, saw>>

(* The last of an observer's epoch goes only after its history, and only once something has replaced it. *)
Trim(n, f) ==
    /\ \/ f \notin Heads(robot[n].facts)
       \/ f # Newest(robot[n].facts) /\ \A g \in robot[n].facts : g.by = f.by /\ g.epoch = f.epoch => g = f
       \/ Bug = "trim_tombstone" /\ f.seq \in Deletes
    /\ Spend("trim")
    /\ Save(n, [robot[n] EXCEPT !.facts = @ \ {f}, !.trimmed = @ \cup {f}])
    /\ UNCHANGED <<now, backup, off, saw>>

(* A peer has brought the original of what a restored robot wrote again. *)
DropTwin(n, f) ==
    /\ f.rewritten /\ f.by = n /\ f.epoch = robot[n].epoch
    /\ \E g \in robot[n].facts : g.seq = f.seq /\ ~g.rewritten
    /\ \A m \in Node \ {n} : Id(f) \notin Ids(robot[m].facts)
    /\ Save(n, [robot[n] EXCEPT !.facts = @ \ {f}])
    /\ UNCHANGED <<now, backup, off, used, saw>>

(* Time that a power cut takes back is the same as time spent off, so a robot with nothing to flush loses none. *)
TimePasses(length) ==
    LET Older(r) == [r EXCEPT !.time = @ + length, !.facts = {[f EXCEPT !.age = @ + length] : f \in @}]
    IN  /\ Spend("tick") /\ now' = now + length
        /\ robot' = [n \in Node |-> IF n \in off THEN robot[n] ELSE Older(robot[n])]
        /\ disk' = [n \in Node |-> IF disk[n] = robot[n] THEN robot'[n] ELSE disk[n]]
        /\ UNCHANGED <<backup, off, saw>>

-----------------------------------------------------------------------------
(* A robot that has met nobody keeps its stamps provisional, and takes the Discount off them. They must not *)
(* fall below what they replaced.                                                                           *)
Booted(r) ==
    LET rivals == IF Bug = "lower_at_reboot" THEN {} ELSE Heads(r.facts \ Provisional(r))
        Lowered(f) == Max({f.stamp - Discount} \cup {g.stamp + 1 : g \in rivals})
        Keep(f) == [f EXCEPT !.stamp = Min({@, Lowered(f)}), !.lowered = TRUE]
    IN  [(IF r.met THEN Frozen(r) ELSE Revise(r, Keep)) EXCEPT
            !.behind = TRUE, !.timing = IF @ = "wild" THEN @ ELSE "unknown"]

SwitchOff(n) ==
    /\ Spend("off") /\ off' = off \cup {n} /\ Save(n, Booted(disk[n])) /\ UNCHANGED <<now, backup, saw>>

SwitchOn(n) == off' = off \ {n} /\ UNCHANGED <<now, robot, disk, backup, used, saw>>

NextEpoch == used.wipe + used.restore + 1

Wipe(n, epoch) == Spend("wipe") /\ Save(n, Fresh(epoch)) /\ UNCHANGED <<now, backup, off, saw>>

BackUp(n) ==
    /\ used.restore < Budget.restore /\ backup = {} /\ backup' = {[of |-> n, disk |-> disk[n]]}
    /\ UNCHANGED <<now, robot, disk, off, used, saw>>

(* What is written again is frozen at once, even if the backup has met nobody. Corrected, it would beat *)
(* whatever has replaced the original since.                                                            *)
Restore(n, copy, epoch) ==
    LET Rewrite(f) == IF Bug = "restore_keeps_ids" THEN f ELSE [f EXCEPT !.epoch = epoch, !.rewritten = TRUE]
        again == [Revise(copy, Rewrite) EXCEPT !.epoch = epoch]
    IN  /\ Spend("restore") /\ backup' = {}
        /\ Save(n, Booted(IF Bug = "rewrite_provisional" THEN again ELSE Frozen(again)))
        /\ UNCHANGED <<now, off, saw>>

-----------------------------------------------------------------------------
Init ==
    /\ now = Start
    /\ robot = [n \in Node |-> IF n \in New THEN Fresh(0)
                               ELSE [Fresh(0) EXCEPT !.time = Start, !.behind = FALSE, !.met = TRUE, !.timing = "right"]]
    /\ disk = robot /\ backup = {} /\ off = {} /\ saw = <<>>
    /\ used = [kind \in DOMAIN Budget |-> 0] /\ last = <<"Init">>

Running(n) ==
    \/ \E provisional \in BOOLEAN :
        Write(n, provisional) /\ Log(<<"Stamp", n, IF Len(saw') \in Deletes THEN "deletes" ELSE "writes", Len(saw')>>)
    \/ n \in Clocked /\ Leap(n, Wall(now, "right"), FALSE) /\ UNCHANGED used /\ Log(<<"HearWall", n, now>>)
    \/ Provisional(robot[n]) # {} /\ FreezeStamps(n) /\ Log(<<"Freeze", n>>)
    \/ Flush(n) /\ Log(<<"Flush", n>>)
    \/ Mend(n) /\ Log(<<"Mend", n>>)
    \/ \E f \in robot[n].facts : Trim(n, f) /\ Log(<<"TrimFact", n, f.seq>>)
    \/ \E f \in robot[n].facts : DropTwin(n, f) /\ Log(<<"DropTwin", n, f.seq>>)
    \/ \E peer \in (Node \ off) \ {n} :
        \/ Leap(n, robot[peer], TRUE) /\ UNCHANGED used /\ Log(<<"HearPeer", n, robot[peer].time, peer>>)
        \/ \E f \in robot[n].facts : Pass(n, peer, f) /\ Log(<<"Push", n, peer, f.seq>>)

Failing(n) ==
    \/ Spend("wild") /\ Leap(n, Wall(Ceiling, "wild"), FALSE) /\ Log(<<"GoWild", n>>)
    \/ SwitchOff(n) /\ Log(<<"SwitchOff", n>>)
    \/ Wipe(n, NextEpoch) /\ Log(<<"Wipe", n>>)
    \/ BackUp(n) /\ Log(<<"BackUp", n>>)
    \/ \E b \in backup : b.of = n /\ Restore(n, b.disk, NextEpoch) /\ Log(<<"Restore", n>>)

Next ==
    \/ \E n \in Node \ off : Running(n) \/ (n \in Faulty /\ Failing(n))
    \/ \E n \in off : SwitchOn(n) /\ Log(<<"SwitchOn", n>>)
    \/ TimePasses(Tick) /\ Log(<<"Tick", off>>)

Spec == Init /\ [][Next]_<<vars, last>>

-----------------------------------------------------------------------------
Holders == {n \in Node : robot[n].facts # {}}
Answer(n) == Newest(robot[n].facts)

OneStamp ==
    \A n, m \in Node : n # m => \A f \in robot[n].facts, g \in robot[m].facts : Id(f) = Id(g) => f.stamp = g.stamp

(* The same heads are enough, so robots that keep different history agree too. *)
Agreement ==
    \A n, m \in Holders :
        n # m /\ Ids(Heads(robot[n].facts)) = Ids(Heads(robot[m].facts)) => Id(Answer(n)) = Id(Answer(m))

(* The writes that n holds or has trimmed, and whose writers had seen its answer, first written or rewritten. *)
Overruled(n) ==
    LET answer == Answer(n)
    IN  {g \in robot[n].facts \cup robot[n].trimmed : \E seen \in saw[g.seq] : seen.seq = answer.seq}

(* What a backup cannot know: that f was corrected and shared after it. Then f may beat what the restored *)
(* robot rewrites, and a write that has seen only the rewritten f.                                        *)
CorrectedAfterBackup(f, g) ==
    /\ f.raised /\ ~f.rewritten
    /\ (g.rewritten /\ g.by = f.by) \/ \A seen \in saw[g.seq] : seen.seq = f.seq => seen.rewritten

(* Nor that its facts were lowered. Then a rewritten f may beat those, and a write that has seen only the *)
(* lowered f.                                                                                             *)
LoweredAfterBackup(f, g) ==
    /\ f.rewritten
    /\ \/ g.lowered /\ ~g.rewritten /\ g.by = f.by /\ g.epoch # f.epoch
       \/ \A seen \in saw[g.seq] : seen.seq = f.seq => seen.lowered /\ ~seen.rewritten

SeenIsBeaten ==
    \A n \in Holders : \A g \in Overruled(n) : CorrectedAfterBackup(Answer(n), g) \/ LoweredAfterBackup(Answer(n), g)

(* Must be false, by those cases. *)
RestoreKeepsOrder == [](\A n \in Holders : Overruled(n) = {})

TimedIsOrdered ==
    \A n \in Holders :
        LET answer == Answer(n)
        IN  answer.timing = "right" => \A g \in robot[n].facts : g.timing = "right" => g.at <= answer.at
=============================================================================
