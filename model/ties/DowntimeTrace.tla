--------------------------- MODULE DowntimeTrace ---------------------------
(* Code to model: takes the actions of Downtime through the life of each   *)
(* message at a whole robot, which tests/ties/power_offs.py records. After *)
(* every step the message must be shown, withheld or gone as the model has *)
(* it, and one that is shown must have the model's lifetime left.          *)
(*                                                                         *)
(* A tick is an hour, and the seconds that a step takes are rounded away.  *)
(* Mail that the robot carries counts as shown unless it is marked         *)
(* withheld. The robot is looked at only once its wait of 30 s is over.    *)
(*                                                                         *)
(* Left out: drift, a second peer, a peer's network time, a clock that     *)
(* runs backwards, network time that comes in a boot after one without it, *)
(* and the ages that the robot tells its peers.                            *)
EXTENDS Downtime, Recorded

(* Each event has one outcome, so the position stands for the state. *)
TraceView == <<run, done>>

Same == UNCHANGED vars

Explains(e) ==
    CASE e[1] = "Arrive" -> Arrive
      [] e[1] = "Run" -> IF mail = "held" THEN Run ELSE Same
      [] e[1] = "PowerOff" -> PowerOff(e[2])
      [] e[1] = "ReadClock" -> ReadClock(e[2], e[3])
      [] e[1] = "Meet" -> Meet(e[2])
      [] e[1] = "Shown" -> Shown /\ e[2] = Lifetime - counted - Charge /\ Same
      [] e[1] = "Withheld" -> mail = "held" /\ ~Shown /\ ~ENABLED Delete /\ Same
      [] e[1] = "Gone" -> Delete

TraceInit == Init /\ RunBegins

TraceNext == RunGoesOn /\ Explains(NextEvent) /\ last' = NextEvent /\ Explained

TraceSpec == TraceInit /\ [][TraceNext]_<<vars, last, run, done>>
=============================================================================
