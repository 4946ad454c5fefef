(* Stands between a trimtab sensor and whatever uses its value. IEC 61131-3 Structured Text; call it each cycle.

   Quality 192, heartbeat moving         The value passes.
   Quality 64 for under UncertainLimit   The last good value is held, and passing resumes by itself.
   Any other quality, a lasting 64,      Tripped: the last good value is held until Rearm rises while the
   a stopped heartbeat, or a value       sensor is good. Put the loop in manual on Tripped.
   outside the limits

   It starts tripped, with Output at 0.0, because what the nodes hold after a PLC restart may be old.
   Do not make its instance retentive. *)
FUNCTION_BLOCK TrimtabWatchdog
VAR_INPUT
    SensorValue : REAL;
    Quality : INT;
    Heartbeat : DINT;
    Rearm : BOOL;
    LowLimit : REAL;
    HighLimit : REAL;
    HeartbeatLimit : TIME := T#10s; (* at least three scans of the sensor *)
    UncertainLimit : TIME := T#5m;
END_VAR
VAR_OUTPUT
    Output : REAL;
    Passing : BOOL;
    Tripped : BOOL := TRUE;
    Cause : INT := 1; (* of the trip: 0 none, 1 not yet armed, 2 heartbeat, 3 quality, 4 lasting 64, 5 limits *)
END_VAR
VAR
    Started : BOOL;
    LastHeartbeat : DINT;
    Beat : BOOL;
    Alive : BOOL;
    Fault : INT;
    Silence : TON;
    Doubt : TON;
    RearmEdge : R_TRIG;
END_VAR

(* Any change is a beat, since the counter wraps. What the node held at the first cycle is not. *)
Beat := Started AND (Heartbeat <> LastHeartbeat);
LastHeartbeat := Heartbeat;
Started := TRUE;
Silence(IN := NOT Beat, PT := HeartbeatLimit);
Alive := (Alive OR Beat) AND NOT Silence.Q;

Doubt(IN := Quality = 64, PT := UncertainLimit);
RearmEdge(CLK := Rearm);

IF NOT Alive THEN
    Fault := 2;
ELSIF (Quality <> 192) AND (Quality <> 64) THEN
    Fault := 3;
ELSIF Doubt.Q THEN
    Fault := 4;
ELSIF NOT ((SensorValue >= LowLimit) AND (SensorValue <= HighLimit)) THEN (* this way round, NaN fails too *)
    Fault := 5;
ELSE
    Fault := 0;
END_IF;

IF (Fault <> 0) AND NOT Tripped THEN
    Tripped := TRUE;
    Cause := Fault;
ELSIF RearmEdge.Q AND (Fault = 0) AND (Quality = 192) THEN
    Tripped := FALSE;
    Cause := 0;
END_IF;

Passing := (Quality = 192) AND NOT Tripped;
IF Passing THEN
    Output := SensorValue;
END_IF;
END_FUNCTION_BLOCK
