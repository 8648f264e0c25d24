----------------------------- MODULE FleetTime -----------------------------
(* Which claims move a robot's fleet time. Stamps.tla has what facts do    *)
(* with it.                                                                *)
(*                                                                         *)
(* A claim is a peer's fleet time, or the robot's own synchronised wall    *)
(* clock. A robot moves forward to one that is within its reach, or within *)
(* that of another source's claim. One robot's wall clock may be wild, and *)
(* may be mended.                                                          *)
(*                                                                         *)
(* Every running clock keeps pace with true time, so the model holds true  *)
(* time still, at Right. A power-off that nothing timed then shows as a    *)
(* fleet time that has fallen by a Night.                                  *)
EXTENDS Integers, FiniteSets, Journal

CONSTANTS
    Node,
    New,       \* those that may start without calendar time
    Clocked,   \* those whose wall clock may become synchronised, and right
    Wild,      \* the one whose wall clock may first be wild
    Errors,    \* by how much
    Restarts,  \* how many power-offs and wipes there may be
    Bug

VARIABLES
    clock,     \* each robot's, as Fresh shows
    wall,      \* what its wall clock says, or Unset
    misled,    \* for the properties: the sources that have told it a time ahead of the truth
    restarts

vars == <<clock, wall, misled, restarts>>
View == vars

(* A search needs only their order. The tie to the code gives them their true sizes. *)
Hour == 1   Night == 2   Year == 6
Origin == 0   Calendar == 10   Right == 20   Ceiling == 40
Unset == -1

Fresh == [time    |-> Origin,
          dated   |-> FALSE,  \* it has had calendar time
          read    |-> Unset,  \* the last reading of its wall clock that was not beyond reach, since it started
          agreed  |-> FALSE,  \* a peer has agreed with it, since a clock of its own last made it leap
          doubted |-> {}]     \* each source's last claim, if that was beyond reach

Max(x, y) == IF x > y THEN x ELSE y
Apart(x, y) == Max(x - y, y - x)

Vouched(c) == c.read # Unset /\ c.time - c.read <= Hour

(* A clock that is merely synchronised must not shorten the reach: after a *)
(* night's power-off, the robot could then not follow even that clock.     *)
Reach(n) ==
    CASE ~clock[n].dated \/ Bug = "unbounded_drag" -> 2 * Ceiling
      [] Bug = "hour_if_synchronised" /\ wall[n] # Unset -> Hour
      [] Bug = "stale_vouch" /\ clock[n].read # Unset -> Hour
      [] OTHER -> IF Vouched(clock[n]) THEN Hour ELSE Year

(* A robot's own name stands for its wall clock. *)
Seconded(n, source, claim) ==
    \E d \in clock[n].doubted : Apart(d.claim, claim) <= Reach(n) /\ (d.source # source \/ Bug = "one_source_twice")

Possible(claim) == claim <= Ceiling \/ Bug = "no_ceiling"
Accepts(n, source, claim) == Possible(claim) /\ (claim - clock[n].time <= Reach(n) \/ Seconded(n, source, claim))

MovedTo(c, time) ==
    [c EXCEPT !.time = time, !.dated = @ \/ time >= Calendar, !.doubted = {d \in @ : d.claim > time + Hour}]

Heard(n, source, claim) ==
    LET c == [clock[n] EXCEPT !.doubted = {d \in @ : d.source # source}]
    IN  IF Accepts(n, source, claim) THEN IF claim > c.time THEN MovedTo(c, claim) ELSE c
        ELSE IF Possible(claim) THEN [c EXCEPT !.doubted = @ \cup {[source |-> source, claim |-> claim]}]
        ELSE c

(* The peer must side with the wall clock, since any new robot says much less. *)
StepsBack(n, claim) ==
    LET c == clock[n]
    IN  /\ ~c.agreed /\ c.read # Unset /\ ~Vouched(c)
        /\ IF Bug = "back_on_any_two" THEN c.time - claim > Hour
           ELSE Apart(claim, c.read) < c.time - claim /\ Apart(claim, c.read) < Year

Become(n, c, source, claim) ==
    /\ clock' = [clock EXCEPT ![n] = c]
    /\ misled' = [misled EXCEPT ![n] = IF claim > Right THEN @ \cup {source} ELSE @]
    /\ UNCHANGED <<wall, restarts>>

HearWall(n) ==
    LET c == Heard(n, n, wall[n])
        taken == [c EXCEPT !.read = wall[n], !.agreed = @ /\ c.time - clock[n].time <= Hour]
    IN  /\ wall[n] >= Calendar
        /\ Become(n, IF Accepts(n, n, wall[n]) THEN taken ELSE c, n, wall[n])
        /\ Log(<<"HearWall", n, wall[n]>>)

(* Two robots that were shelved for long each doubt their own wall clock. The peer's then counts as its claim. *)
HearPeer(n, peer, time, reading) ==
    LET backed == reading # Unset /\ \E d \in clock[n].doubted : d.source = n /\ Apart(d.claim, reading) <= Hour
        claim == IF backed THEN Max(time, reading) ELSE time
        heard == Heard(n, peer, claim)
        c == IF StepsBack(n, time) THEN [heard EXCEPT !.time = Max(clock[n].read, claim)] ELSE heard
    IN  /\ Become(n, [c EXCEPT !.agreed = @ \/ (Accepts(n, peer, claim) /\ c.time - claim <= Hour)], peer, claim)
        /\ IF StepsBack(n, time) THEN Log(<<"StepBack", n, time, peer>>) ELSE Log(<<"HearPeer", n, time, peer>>)

SetWall(n, reading) ==
    /\ wall' = [wall EXCEPT ![n] = reading] /\ UNCHANGED <<clock, misled, restarts>>
    /\ Log(<<"Synchronise", n>>)

Reboot(n, c) ==
    /\ restarts < Restarts /\ restarts' = restarts + 1
    /\ clock' = [clock EXCEPT ![n] = c] /\ misled' = [misled EXCEPT ![n] = IF c.dated THEN @ ELSE {}]
    /\ UNCHANGED wall

(* What it doubts is saved, and falls behind with it. *)
After(c, length) ==
    [c EXCEPT !.time = IF c.dated THEN @ - length ELSE @, !.read = Unset,
              !.doubted = {[d EXCEPT !.claim = @ - length] : d \in @}]

Untimed(n, length) == Reboot(n, After(clock[n], length)) /\ Log(<<"Night", n>>)

(* Its wall clock was read before and after, and so makes up the time. *)
Timed(n, length) ==
    /\ wall[n] >= Calendar /\ length <= Year
    /\ Reboot(n, [MovedTo(After(clock[n], length), clock[n].time) EXCEPT !.agreed = @ /\ length <= Hour])
    /\ Log(<<"TimedNight", n>>)

Wipe(n) == Reboot(n, Fresh) /\ Log(<<"Wipe", n>>)

-----------------------------------------------------------------------------
Init ==
    /\ \E new \in SUBSET New :
        clock = [n \in Node |-> IF n \in new THEN Fresh ELSE [Fresh EXCEPT !.time = Right, !.dated = TRUE]]
    /\ \E error \in Errors : wall = [n \in Node |-> IF n = Wild THEN Right + error ELSE Unset]
    /\ misled = [n \in Node |-> {}] /\ restarts = 0 /\ last = <<"Init">>

Next == \E n \in Node :
    \/ \E peer \in Node \ {n} : HearPeer(n, peer, clock[peer].time, wall[peer])
    \/ HearWall(n)
    \/ n \in Clocked \cup {Wild} /\ wall[n] # Right /\ SetWall(n, Right)
    \/ Untimed(n, Night) \/ Timed(n, Night)
    \/ n \in New /\ Wipe(n)

Spec == Init /\ [][Next]_<<vars, last>>

-----------------------------------------------------------------------------
Hears(n) == last'[1] \in {"HearPeer", "HearWall", "StepBack"} /\ last'[2] = n

(* One wrong source moves a robot with calendar time no further than its reach. That counts from the right *)
(* time, if the robot is so far behind that it has doubted a source which was not ahead.                   *)
DragIsBounded == [][\A n \in Node :
    LET c == clock[n]
        reach == IF Vouched(c) THEN Hour ELSE Year
        from == IF \E d \in c.doubted : d.source \notin misled[n] THEN Max(c.time, Right) ELSE c.time
    IN  Hears(n) /\ c.dated /\ Cardinality(misled'[n]) <= 1 /\ clock'[n].time > Right
            => clock'[n].time <= from + reach]_<<vars, last>>

LeavesHeadroom == \A n \in Node : clock[n].time <= Ceiling

(* A new robot, or one that is up to a year behind, takes the right time from any one source. *)
TakesRightTime == [][\A n \in Node :
    Hears(n) /\ last'[3] = Right /\ (~clock[n].dated \/ clock[n].time >= Right - Year)
        => clock'[n].time >= Right]_<<vars, last>>

(* False if the wild clock is behind by about as much as a peer is: the two then agree. *)
BackOnlyToTruth == [][\A n \in Node :
    Hears(n) /\ clock'[n].time < clock[n].time => clock'[n].time = Right]_<<vars, last>>

(* Must be false: a new robot takes a wild time, and is then a second source for it. *)
NoEcho == [](\A n \in Node \ (New \cup {Wild}) : clock[n].time <= Right + Year)
=============================================================================
