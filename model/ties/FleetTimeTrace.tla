--------------------------- MODULE FleetTimeTrace ---------------------------
(* Code to model: takes the actions of FleetTime through runs of whole     *)
(* robots, which tests/ties/claims.py records. Each fleet time that a      *)
(* robot sends, and each that its status shows with the clocks that it     *)
(* doubts, must be the model's.                                            *)
(*                                                                         *)
(* An hour, a year and the ceiling have their true sizes, in units of 25   *)
(* minutes. Every time before 2020 counts as Origin. The runs do more than *)
(* Next: a claim is heard after its flight, the wild clock goes wild at    *)
(* any time, a power-off has any length, and a service may restart.        *)
(*                                                                         *)
(* Left out: drift, real-time clocks, a power cut that loses a leap which  *)
(* was not yet saved, and a wall clock that is put back by less than a     *)
(* power-off which it has timed.                                           *)
EXTENDS FleetTime, Recorded

(* Each event has one outcome, so the position stands for the state. *)
TraceView == <<run, done>>

Same == UNCHANGED <<vars, last>>
Quietly == UNCHANGED <<wall, misled, restarts>> /\ last' = <<"Restart">>

Explains(e) ==
    LET n == e[2]
    IN  CASE e[1] = "SetWall" -> SetWall(n, e[3])
          [] e[1] = "HearWall" -> e[3] = wall[n] /\ IF wall[n] < Calendar THEN Same ELSE HearWall(n)
          [] e[1] = "HearPeer" -> HearPeer(n, e[3], e[4], e[5])
          [] e[1] = "Off" -> IF ENABLED Timed(n, e[3]) THEN Timed(n, e[3]) ELSE Untimed(n, e[3])
          [] e[1] = "Restart" -> clock' = [clock EXCEPT ![n] = After(@, 0)] /\ Quietly
          [] e[1] = "Wipe" -> Wipe(n)
          [] e[1] = "Tells" -> e[3] = clock[n].time /\ e[4] = wall[n] /\ Same
          [] e[1] = "Shows" -> e[3] = clock[n].time /\ e[4] = clock[n].doubted /\ Same

TraceInit ==
    /\ clock = [n \in Node |-> Fresh] /\ wall = [n \in Node |-> Unset]
    /\ misled = [n \in Node |-> {}] /\ restarts = 0 /\ last = <<"Init">> /\ RunBegins

TraceNext == RunGoesOn /\ Explains(NextEvent) /\ Explained

TraceSpec == TraceInit /\ [][TraceNext]_<<vars, last, run, done>>
=============================================================================
