---------------------------- MODULE StampsTrace ----------------------------
(* Code to model: takes the actions of Stamps through runs of whole        *)
(* robots, which tests/ties/writes.py records. Every stamp that is stored  *)
(* or passed, and every fleet time, must be the model's to the millisecond.*)
(* So must the value that `get` gives.                                     *)
(*                                                                         *)
(* For that, links have no delay and clocks no drift. Whole weeks, and the *)
(* years before 2020, are shortened to fit TLC's integers. As in the       *)
(* model, a robot may take any claim of the time or none, and may freeze   *)
(* its stamps at any moment. The age of a frozen fact is taken from the    *)
(* code, and need only be no more than the true one: a robot adds the      *)
(* downtime that it is sure of, and not the wait in a link's queue.        *)
(*                                                                         *)
(* Left out: real-time clocks, a power cut with changes unflushed, failing *)
(* disks, carried folders, facts with no stamp, and a robot that gets      *)
(* facts before it has ever been told the time.                            *)
EXTENDS Stamps, Recorded

(* Each event has one outcome, so the position stands for the state. *)
TraceView == <<run, done>>

Same == UNCHANGED vars
Held(n, id) == {f \in robot[n].facts : Id(f) = id}

Source(time, behind) ==
    [time |-> time, behind |-> behind, timing |-> IF time > now THEN "wild" ELSE IF behind THEN "unknown" ELSE "right"]

(* `after` is its time, and whether it is behind, once it has heard the source. *)
Hears(n, source, met, after) ==
    /\ CASE after[1] < robot[n].time -> Mend(n)
         [] after[1] >= robot[n].time /\ after # <<robot[n].time, robot[n].behind>> ->
                Leap(n, source, met) /\ UNCHANGED used
         [] OTHER -> IF met /\ ~robot[n].met /\ Provisional(robot[n]) = {} THEN FreezeStamps(n) ELSE Same
    /\ after = <<robot'[n].time, robot'[n].behind>>

Ages(n, ages) ==
    LET Age(f) == IF \E pair \in ages : pair[1] = Id(f) THEN (CHOOSE pair \in ages : pair[1] = Id(f))[2] ELSE f.age
    IN  /\ \A f \in robot[n].facts : IF f.provisional THEN Age(f) = f.age ELSE Age(f) <= now - f.at
        /\ Change(n, [robot[n] EXCEPT !.facts = {[f EXCEPT !.age = Age(f)] : f \in @}])
        /\ UNCHANGED <<now, backup, off, used, saw>>

Explains(e) ==
    LET n == e[2]
    IN  CASE e[1] = "Tick" -> TimePasses(e[2])
          [] e[1] = "Write" ->
                Write(n, e[3]) /\ \E f \in robot'[n].facts \ robot[n].facts : Id(f) = e[4] /\ f.stamp = e[5]
          [] e[1] = "HearWall" -> Hears(n, Source(e[3], FALSE), FALSE, e[4])
          [] e[1] = "HearPeer" -> Hears(n, Source(e[3][1], e[3][2]), TRUE, e[4])
          [] e[1] = "Freeze" -> IF Provisional(robot[n]) = {} THEN Same ELSE FreezeStamps(n)
          [] e[1] = "Flush" -> IF disk[n] = robot[n] THEN Same ELSE Flush(n)
          [] e[1] = "Pass" -> \E f \in Held(n, e[4]) : f.stamp = e[5] /\ e[6] <= f.age /\ Pass(n, e[3], f)
          [] e[1] = "Drop" -> \E f \in Held(n, e[3]) : IF ENABLED DropTwin(n, f) THEN DropTwin(n, f) ELSE Trim(n, f)
          [] e[1] = "SwitchOff" -> SwitchOff(n)
          [] e[1] = "SwitchOn" -> SwitchOn(n)
          [] e[1] = "Wipe" -> Wipe(n, e[3])
          [] e[1] = "BackUp" -> BackUp(n)
          [] e[1] = "Restore" -> \E b \in backup : b.of = n /\ Restore(n, b.disk, e[3])
          [] e[1] = "Ages" -> Ages(n, e[3])
          [] e[1] = "Tells" -> e[3] = <<robot[n].time, robot[n].behind>> /\ Same
          [] e[1] = "Holds" -> e[3] = {<<Id(f), f.stamp>> : f \in robot[n].facts} /\ Same
          [] e[1] = "Answers" -> e[3] = Answer(n).seq /\ Same

TraceInit == Init /\ RunBegins

TraceNext == RunGoesOn /\ Explains(NextEvent) /\ last' = NextEvent /\ Explained

TraceSpec == TraceInit /\ [][TraceNext]_<<vars, last, run, done>>
=============================================================================
